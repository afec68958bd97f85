// The record of calls as people read it: one entry for each call that a caller made, with its tool gates and hooks under it.
import type { Store } from '../store/store.js';
import { type Approval, type Gating, type InvocationRecord, type InvocationSummary, Records } from './records.js';

export interface CallFilter {
  /** As it is recorded, or without its kind: `user:ada` or `ada`. */
  caller?: string;
  /** The tool's plugin, or that of one of its tool gates or hooks. */
  plugin?: string;
  state?: string;
  /** Both in UTC, as `toISOString` writes them. `until` itself is left out. */
  since?: string;
  until?: string;
}

export type CallEntry<Detail extends InvocationSummary> = Omit<Detail, 'gating'> & {
  /** A tool gate that could not be called, or whose record is gone, has no invocation. */
  tool_gates?: (Omit<Gating['rulings'][number], 'invocation'> & { invocation: Detail | null })[];
  approvals?: Approval[];
  hooks?: Detail[];
};

/** A tool gate's invocation stands alone while its call waits, and if the station died meanwhile. */
const MATCHING = `(parent IS NULL OR NOT EXISTS (SELECT 1 FROM invocations AS call WHERE call.id = invocations.parent))
  AND coalesce(? IN (caller, substr(caller, instr(caller, ':') + 1)), TRUE) AND state = coalesce(?, state)
  AND started_at >= coalesce(?, '') AND started_at < coalesce(?, ':')
  AND (plugin = coalesce(?, plugin)
    OR EXISTS (SELECT 1 FROM invocations AS part WHERE part.parent = invocations.id AND part.plugin = ?))`;

const parametersOf = ({ caller, state, since, until, plugin }: CallFilter): (string | null)[] =>
  [caller, state, since, until, plugin, plugin].map((value) => value ?? null);

export class CallLog {
  readonly #records: Records;

  constructor(private readonly store: Store) {
    this.#records = new Records(store);
  }

  /** Newest first. */
  latest(filter: CallFilter, limit: number): CallEntry<InvocationSummary>[] {
    const calls = this.#records.summaries(`${MATCHING} ORDER BY rowid DESC LIMIT ?`, ...parametersOf(filter), limit);
    return calls.map((call) => this.#entry(call, this.#partsOf(call.id)));
  }

  /** Oldest first: the ids of the next calls after the one at `position`, which starts at 0. */
  following(filter: CallFilter, position: number, limit: number): { position: number; id: string }[] {
    const sql = `SELECT rowid AS position, id FROM invocations WHERE rowid > ? AND ${MATCHING} ORDER BY rowid LIMIT ?`;
    return this.store.rows(sql, position, ...parametersOf(filter), limit);
  }

  /** With inputs, outputs and effects. */
  get(id: string): CallEntry<InvocationRecord> | undefined {
    const call = this.#records.get(id);
    return (
      call &&
      this.#entry(
        call,
        this.#partsOf(id).flatMap((part) => this.#records.get(part.id) ?? []),
      )
    );
  }

  #partsOf(id: string): InvocationSummary[] {
    return this.#records.summaries('parent = ? ORDER BY rowid', id);
  }

  #entry<Detail extends InvocationSummary>({ gating, ...call }: Detail, parts: Detail[]): CallEntry<Detail> {
    const { rulings = [], approvals = [] } = gating ?? {};
    const tool_gates = rulings.map((ruling) => ({
      ...ruling,
      invocation: parts.find(({ id }) => id === ruling.invocation) ?? null,
    }));
    const hooks = parts.filter(({ id }) => !rulings.some(({ invocation }) => invocation === id));
    return {
      ...call,
      ...(tool_gates.length > 0 && { tool_gates }),
      ...(approvals.length > 0 && { approvals }),
      ...(hooks.length > 0 && { hooks }),
    };
  }
}
