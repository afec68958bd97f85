// The record of calls as people read it: one entry for each call that a caller made, with its tool gates and hooks under it.
import { userMeantBy } from '../../schemas/callers.js';
import { anyIdentity } from '../registry/identity.js';
import type { Store } from '../store/store.js';
import { type Approval, type Gating, type InvocationRecord, type InvocationSummary, Records } from './records.js';

export interface CallFilter {
  /** As it is recorded, or without its kind: `user:ada` or `ada`. */
  caller?: string;
  /** Only what exactly this caller has called, and no tool gate or hook. */
  own?: string;
  /** The tool's plugin, or that of one of its tool gates or hooks. */
  plugin?: string;
  state?: string;
  /** Both in UTC, as `toISOString` writes them. `until` itself is left out. */
  since?: string;
  until?: string;
  /** Only calls that are older than the one with this id. */
  before?: string;
}

export type CallEntry<Detail extends InvocationSummary> = Omit<Detail, 'gating'> & {
  /** A tool gate that could not be called, or whose record is gone, has no invocation. */
  tool_gates?: (Omit<Gating['rulings'][number], 'invocation'> & { invocation: Detail | null })[];
  approvals?: Approval[];
  hooks?: Detail[];
};

/** A tool gate's invocation stands alone while its call waits, and if the station died meanwhile. */
const STANDS_ALONE = `(parent IS NULL OR NOT EXISTS (SELECT 1 FROM invocations AS call WHERE call.id = invocations.parent))`;

/** SQLite uses the partial index only for a query that repeats its condition. */
const UNSUCCESSFUL = `state NOT IN ('running', 'succeeded')`;

const CALLER_KINDS = ['', 'cli:', 'library:', 'mcp:', 'run:', 'token:', 'user:'];

type Condition = [sql: string, ...parameters: (string | number)[]];

/** Rows are in the order of their starts, unless the clock was set. The bound on `rowid` holds either way, and spares a scan of the rest. */
const startedFrom = (time: string): Condition => [
  '+started_at >= ? AND rowid >= (SELECT min(+rowid) FROM invocations WHERE started_at >= ?)',
  time,
  time,
];
const startedBefore = (time: string): Condition => [
  '+started_at < ? AND rowid <= (SELECT max(+rowid) FROM invocations WHERE started_at < ?)',
  time,
  time,
];

function calledBy(store: Store, given: string): Condition {
  const callers = [...CALLER_KINDS.map((kind) => kind + given), userMeantBy(anyIdentity(store), given)];
  return [`caller IN (${callers.map(() => '?').join()})`, ...callers];
}

function inState(state: string): Condition {
  if (state === 'running') return [`state = 'running'`];
  return [state === 'succeeded' ? 'state = ?' : `state = ? AND ${UNSUCCESSFUL}`, state];
}

export class CallLog {
  readonly #records: Records;

  constructor(private readonly store: Store) {
    this.#records = new Records(store);
  }

  /** Newest first. */
  latest(filter: CallFilter, limit: number): CallEntry<InvocationSummary>[] {
    const [matching, ...parameters] = this.#matching(filter);
    const calls = this.#records.summaries(`${matching} ORDER BY rowid DESC LIMIT ?`, ...parameters, limit);
    return calls.map((call) => this.#entry(call, this.#partsOf(call.id)));
  }

  /** Oldest first: the ids of the next calls after the one at `position`, which starts at 0. */
  following(filter: CallFilter, position: number, limit: number): { position: number; id: string }[] {
    const [matching, ...parameters] = this.#matching(filter);
    const sql = `SELECT rowid AS position, id FROM invocations WHERE rowid > ? AND ${matching} ORDER BY rowid LIMIT ?`;
    return this.store.rows(sql, position, ...parameters, limit);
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

  /** How many calls started in this time, and how many of them failed or were blocked. */
  count(since: string, until: string): Record<'calls' | 'failed' | 'blocked', number> {
    const count = (condition: string): number => {
      const sql = `SELECT count(*) FROM invocations WHERE started_at >= ? AND started_at < ? AND parent IS NULL AND ${condition}`;
      return this.store.values<number>(sql, since, until)[0] ?? 0;
    };
    return {
      calls: count('TRUE'),
      failed: count(`state IN ('failed', 'interrupted') AND ${UNSUCCESSFUL}`),
      blocked: count(`state = 'blocked' AND ${UNSUCCESSFUL}`),
    };
  }

  firstStart(): string | undefined {
    return this.store.values<string | null>('SELECT min(started_at) FROM invocations')[0] ?? undefined;
  }

  #matching({ caller, own, plugin, state, since, until, before }: CallFilter): Condition {
    const given = (value: string | undefined, condition: (value: string) => Condition): Condition[] =>
      value === undefined ? [] : [condition(value)];
    const conditions: Condition[] = [
      [STANDS_ALONE],
      ...given(caller, (name) => calledBy(this.store, name)),
      ...given(own, (name) => ['caller = ? AND parent IS NULL', name]),
      ...given(plugin, (id) => this.#concerning(id)),
      ...given(state, inState),
      ...given(since, startedFrom),
      ...given(until, startedBefore),
      ...given(before, (id) => ['rowid < (SELECT rowid FROM invocations WHERE id = ?)', id]),
    ];
    return [conditions.map(([sql]) => sql).join(' AND '), ...conditions.flatMap(([, ...parameters]) => parameters)];
  }

  /** Most plugins have never been a tool gate or a hook, and the index alone finds their calls. */
  #concerning(plugin: string): Condition {
    const wasPart = this.store.row('SELECT 1 FROM invocations WHERE plugin = ? AND (parent IS NULL) = 0', plugin);
    const gates = `SELECT 1 FROM generations WHERE plugin = ? AND manifest -> '$.bound.tool_gates' IS NOT NULL`;
    if (!wasPart && !this.store.row(gates, plugin)) return ['plugin = ? AND (parent IS NULL) = 1', plugin];
    const asPart = 'SELECT 1 FROM invocations AS part WHERE part.parent = invocations.id AND +part.plugin = ?';
    // A tool gate that could not be called has blocked the call without an invocation.
    const asRuling = `SELECT 1 FROM json_each(gating, '$.rulings') WHERE value ->> 'plugin' = ?`;
    return [
      `(plugin = ? OR EXISTS (${asPart}) OR (+state = 'blocked' AND EXISTS (${asRuling})))`,
      plugin,
      plugin,
      plugin,
    ];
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
