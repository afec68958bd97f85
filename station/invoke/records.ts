// K2 and K4. An invocation is recorded before its first effect, and its failure is recorded as it was.
import { problem, type Problem, StationError } from '../../schemas/errors.js';
import { parseExact, stringifyExact } from '../../schemas/exact-json.js';
import type { Json } from '../../schemas/json.js';
import type { Store } from '../store/store.js';
import type { EffectRecord, Journal } from './effects.js';
import type { CallEnd } from '../execute.js';

export interface Invocation {
  id: string;
  state: 'running' | 'succeeded' | 'failed' | 'cancelled' | 'interrupted';
  command: string;
  plugin: string;
  generation: number;
  sha256: string;
  /** Null for a smoke test, whose grant is only proposed. */
  policy_revision: number | null;
  /** For a call in a live folder, `live:` and the folder's path. */
  allocation: string;
  commit: string;
  caller: string;
  started_at: string;
  ended_at: string | null;
  fuel: number | null;
  error: Problem | null;
  output: Json;
}

/** What a list of invocations shows: everything but the data. */
export type InvocationSummary = Omit<Invocation, 'output'>;

export interface InvocationRecord extends Invocation {
  input: Json;
  effects: EffectRecord[];
}

const SHORT_ID_CHARS = 8;

const SUMMARY = `'id', id, 'state', state, 'command', command, 'plugin', plugin, 'generation', generation,
  'sha256', sha256, 'policy_revision', policy_revision, 'allocation', allocation, 'commit', config_commit,
  'caller', caller, 'started_at', started_at, 'ended_at', ended_at, 'fuel', fuel, 'error', json(error)`;

/** The record of one call while it runs. */
export class OpenRecord implements Journal {
  /** By number. */
  readonly #unwritten = new Map<number, EffectRecord>();
  #deferred: (() => void)[] = [];

  constructor(
    private readonly store: Store,
    private readonly invocation: Invocation,
  ) {}

  note(effect: EffectRecord): void {
    this.#unwritten.set(effect.number, effect);
  }

  defer(change: () => void): void {
    this.#deferred.push(change);
  }

  commit(effects: EffectRecord[], change?: () => void, unsynced = false): void {
    const sql = 'REPLACE INTO effects VALUES (?, ?, ?, ?, ?, ?, ?)';
    const write = (): void => {
      for (const deferred of this.#deferred) deferred();
      change?.();
      for (const { number, kind, target, to = null, bytes, outcome } of [...this.#unwritten.values(), ...effects])
        this.store.run(sql, this.invocation.id, number, kind, target, bytes, outcome, to);
    };
    if (unsynced) this.store.unsyncedTransaction(write);
    else this.store.transaction(write);
    this.#unwritten.clear();
    this.#deferred = [];
  }

  end({ output, error, fuel }: CallEnd): Invocation {
    const failure = error?.code === 'cancelled' ? 'cancelled' : 'failed';
    const state = error ? failure : 'succeeded';
    const [{ id }, ended_at] = [this.invocation, new Date().toISOString()];
    this.commit([], () => {
      const sql = 'UPDATE invocations SET state = ?, ended_at = ?, fuel = ?, error = ?, output = ? WHERE id = ?';
      this.store.run(sql, state, ended_at, Math.round(fuel), JSON.stringify(error), stringifyExact(output), id);
    });
    return { ...this.invocation, state, ended_at, fuel, error, output };
  }
}

export class Records {
  constructor(private readonly store: Store) {}

  begin(invocation: Invocation, input: string): OpenRecord {
    const { commit, output: _output, error: _error, ...columns } = invocation;
    this.store.insert('invocations', { ...columns, config_commit: commit, input });
    return new OpenRecord(this.store, invocation);
  }

  /** Only a new owner may call this: whatever still reads as running died with the owner before it. */
  interruptAll(): void {
    const error = JSON.stringify(problem('interrupted', 'the station stopped while the call was running'));
    this.store.run(`UPDATE invocations SET state = 'interrupted', error = ? WHERE state = 'running'`, error);
  }

  anyRunning(): boolean {
    return this.store.row(`SELECT 1 FROM invocations WHERE state = 'running'`) !== undefined;
  }

  /** Deletes the record, unless the invocation called a service. */
  forgetUnlessItCalledService(id: string): void {
    this.store.run(
      `DELETE FROM invocations WHERE id = ? AND NOT EXISTS (SELECT 1 FROM effects WHERE invocation = id AND kind = 'call')`,
      id,
    );
  }

  /** The id that starts with `given`, if only one does. */
  idOf(given: string): string {
    const sql = `SELECT id FROM invocations WHERE id BETWEEN ? AND ? || 'g' LIMIT 2`;
    const [id, other] = given.length < SHORT_ID_CHARS ? [] : this.store.values<string>(sql, given, given);
    if (id !== undefined && other === undefined) return id;
    throw new StationError(
      'invocation_unknown',
      id ? `several invocations start with ${given}` : `there is no invocation ${given}`,
    );
  }

  get(id: string): InvocationRecord | undefined {
    const sql = `SELECT json_object(${SUMMARY}, 'input', json(input), 'output', json(output)) FROM invocations WHERE id = ?`;
    const [invocation] = this.store
      .values<string>(sql, id)
      .map((text) => parseExact(text) as unknown as InvocationRecord);
    const effects = `SELECT json_patch(json_object('number', number, 'kind', kind, 'target', target, 'bytes', bytes,
      'outcome', outcome), json_object('to', destination)) FROM effects WHERE invocation = ? ORDER BY number`;
    return invocation && { ...invocation, effects: this.store.parsed<EffectRecord>(effects, id) };
  }

  /** Newest first. */
  latest(limit: number, plugin: string | null): InvocationSummary[] {
    const sql = `SELECT json_object(${SUMMARY}) FROM invocations WHERE plugin = coalesce(?, plugin) ORDER BY rowid DESC LIMIT ?`;
    return this.store.parsed(sql, plugin, limit);
  }
}
