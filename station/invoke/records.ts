// K2 and K4. An invocation is recorded before its first effect, and its failure is recorded as it was.
import type { CALL_STATES } from '../../schemas/call-states.js';
import { sha256 } from '../../schemas/digest.js';
import type { Ruling } from '../../schemas/documents.js';
import { problem, type Problem, problemOf } from '../../schemas/errors.js';
import { parseExact, stringifyExact } from '../../schemas/exact-json.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import { addContents } from '../store/contents.js';
import { Setting } from '../store/setting.js';
import { byShortId } from '../store/short-ids.js';
import type { Store } from '../store/store.js';
import type { EffectRecord, Journal } from './effects.js';
import type { CallEnd } from '../execute.js';

export interface Approval {
  /** The plugin whose tool gate asked for it. */
  gate: string;
  decision: 'approve' | 'deny';
  by: string;
  why: string | null;
  at: string;
}

/** What was decided on a tool call, in order. A ruling has no invocation if its tool gate could not be called. */
export interface Gating {
  rulings: { plugin: string; invocation: string | null; decision: Ruling['decision'] }[];
  approvals: Approval[];
}

/** How an invocation belongs to a tool call. */
export interface CallLinks {
  environment?: string;
  /** For a tool gate or a hook: the tool call's id. */
  parent?: string;
  gating?: Gating;
}

export interface Invocation {
  id: string;
  state: (typeof CALL_STATES)[number];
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
export type InvocationSummary = Omit<Invocation, 'output'> & CallLinks;

export interface InvocationRecord extends Invocation, CallLinks {
  /** Why the input, the output and an error's message are not in the record, if they are not. */
  data?: 'not_kept' | 'collected';
  input: Json;
  effects: EffectRecord[];
}

const SUMMARY = `'id', id, 'state', state, 'command', command, 'plugin', plugin, 'generation', generation,
  'sha256', sha256, 'policy_revision', policy_revision, 'allocation', allocation, 'commit', config_commit,
  'caller', caller, 'started_at', started_at, 'ended_at', ended_at, 'fuel', fuel, 'error', json(error),
  'environment', environment, 'parent', parent, 'gating', json(gating)`;

const OPTIONAL_KEYS = ['environment', 'parent', 'gating', 'data'];

function withoutAbsent<Row extends object>(row: Row): Row {
  return Object.fromEntries(
    Object.entries(row).filter(([key, value]) => value !== null || !OPTIONAL_KEYS.includes(key)),
  ) as Row;
}

/** An error's message may quote the input or the output, so it goes with them. */
const NO_MESSAGE = { message: 'its message is not kept', hint: 'make the call again to see it' };

/** The assignments that take a call's input and output out of its record. */
export const DROP_DATA = `input = 'null', output = NULL, input_sha256 = NULL, output_sha256 = NULL, data = 'collected',
  error = iif(error ->> 'code' IS NULL, error, json_patch(error, '${JSON.stringify(NO_MESSAGE)}'))`;

const dataIn = (column: 'input' | 'output'): string =>
  `json(coalesce((SELECT CAST(bytes AS TEXT) FROM contents WHERE contents.sha256 = ${column}_sha256), ${column}))`;

/** Gives the two columns of an input or output. A large one is stored by its digest, so that equal ones are stored once. */
function stored(store: Store, text: string): [inline: string, digest: string | null] {
  if (text.length <= LIMITS.inline_data_chars) return [text, null];
  const bytes = Buffer.from(text);
  const digest = sha256(bytes);
  addContents(store, digest, bytes);
  return ['null', digest];
}

export function stateAfter(error: Problem | null): Invocation['state'] {
  if (!error) return 'succeeded';
  return error.code === 'cancelled' ? 'cancelled' : 'failed';
}

/** The record of one call while it runs. */
export class OpenRecord implements Journal {
  /** By number. */
  readonly #unwritten = new Map<number, EffectRecord>();
  #deferred: (() => void)[] = [];
  /** The end may have to be written again. */
  #ended_at: string | undefined;

  constructor(
    private readonly store: Store,
    private readonly invocation: Invocation,
    private readonly keepsData: () => boolean,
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

  end({ output, error, fuel }: CallEnd, state = stateAfter(error)): Invocation {
    const [{ id }, ended_at] = [this.invocation, (this.#ended_at ??= new Date().toISOString())];
    this.commit([], () => {
      const keeps = this.keepsData();
      const data = stored(this.store, keeps ? stringifyExact(output) : 'null');
      const kept = JSON.stringify(error && !keeps ? { ...error, ...NO_MESSAGE } : error);
      const sql =
        'UPDATE invocations SET state = ?, ended_at = ?, fuel = ?, error = ?, output = ?, output_sha256 = ? WHERE id = ?';
      this.store.run(sql, state, ended_at, Math.round(fuel), kept, ...data, id);
      if (!keeps)
        this.store.run(
          `UPDATE invocations SET input = 'null', input_sha256 = NULL, data = 'not_kept' WHERE id = ?`,
          id,
        );
    });
    return { ...this.invocation, state, ended_at, fuel, error, output };
  }
}

export class Records {
  /** The calls whose ends could not be written, each with the error that its caller got. */
  readonly #unwritten = new Map<OpenRecord, CallEnd>();
  /** Calls up to this time may have no record. */
  readonly wholeFrom: Setting<string>;

  constructor(private readonly store: Store) {
    this.wholeFrom = new Setting(store, 'records_from');
  }

  /** Call it before the records of calls that ended up to `time` are deleted. */
  forgetUpTo(time: string): void {
    const [oldest] = this.store.values<string>('SELECT started_at FROM invocations ORDER BY rowid LIMIT 1');
    if (oldest !== undefined && oldest <= time && time > (this.wholeFrom.get() ?? '')) this.wholeFrom.set(time);
  }

  /** `keepsData` is asked again at the end, since the grant may have changed. */
  begin(
    invocation: Invocation,
    { environment, parent, gating }: CallLinks,
    text: string,
    keepsData: () => boolean,
  ): OpenRecord {
    const { commit, output: _output, error: _error, ...columns } = invocation;
    const keeps = keepsData();
    this.store.transaction(() => {
      const [input, input_sha256] = stored(this.store, keeps ? text : 'null');
      this.store.insert('invocations', {
        ...columns,
        config_commit: commit,
        environment: environment ?? null,
        parent: parent ?? null,
        gating: gating ? JSON.stringify(gating) : null,
        input,
        input_sha256,
        data: keeps ? null : 'not_kept',
      });
    });
    return new OpenRecord(this.store, invocation, () => keeps && keepsData());
  }

  /** If that cannot be written, as on a full disk, the call fails, and `endUnwritten` records so later. */
  end(record: OpenRecord, ending: CallEnd): Invocation {
    try {
      const ended = record.end(ending);
      this.endUnwritten();
      return ended;
    } catch (error) {
      this.#unwritten.set(record, { ...ending, output: null, error: problemOf(error) });
      throw error;
    }
  }

  /** Call it when the database can be written again. */
  endUnwritten(): void {
    try {
      for (const [record, ending] of this.#unwritten) {
        record.end(ending);
        this.#unwritten.delete(record);
      }
    } catch {
      // The store has told of the fault, and the rest wait for its end.
    }
  }

  /** Only a new owner may call this: whatever still reads as running died with the owner before it. */
  interruptAll(): void {
    const error = JSON.stringify(problem('interrupted', 'the station stopped while the call was running'));
    this.store.run(`UPDATE invocations SET state = 'interrupted', error = ? WHERE state = 'running'`, error);
  }

  anyRunning(): boolean {
    return this.store.row(`SELECT 1 FROM invocations WHERE state = 'running'`) !== undefined;
  }

  /** Whether any call of this caller's was made under `keep_data: false`. */
  anyUnkept(caller: string): boolean {
    return this.store.row(`SELECT 1 FROM invocations WHERE caller = ? AND data = 'not_kept'`, caller) !== undefined;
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
    return byShortId(this.store, given, 'invocation').id;
  }

  get(id: string): InvocationRecord | undefined {
    const sql = `SELECT json_object(${SUMMARY}, 'input', ${dataIn('input')}, 'output', ${dataIn('output')}, 'data', data) FROM invocations WHERE id = ?`;
    const [invocation] = this.store
      .values<string>(sql, id)
      .map((text) => parseExact(text) as unknown as InvocationRecord);
    const effects = `SELECT json_patch(json_object('number', number, 'kind', kind, 'target', target, 'bytes', bytes,
      'outcome', outcome), json_object('to', destination)) FROM effects WHERE invocation = ? ORDER BY number`;
    return invocation && { ...withoutAbsent(invocation), effects: this.store.parsed<EffectRecord>(effects, id) };
  }

  has(id: string): boolean {
    return this.store.row('SELECT 1 FROM invocations WHERE id = ?', id) !== undefined;
  }

  /** `rest` is the SQL after WHERE. */
  summaries(rest: string, ...parameters: (string | number | null)[]): InvocationSummary[] {
    const sql = `SELECT json_object(${SUMMARY}) FROM invocations WHERE ${rest}`;
    return this.store.parsed<InvocationSummary>(sql, ...parameters).map(withoutAbsent);
  }

  /** Newest first. */
  latest(limit: number, plugin: string | null): InvocationSummary[] {
    return this.summaries('plugin = coalesce(?, plugin) ORDER BY rowid DESC LIMIT ?', plugin, limit);
  }
}
