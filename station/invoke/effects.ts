// K3. The effects of one call: their numbers, their budgets, and where they are written down.
import { type Code, StationError } from '../../schemas/errors.js';
import { type CallLimits, LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import type { Effect } from '../ports/runtime.js';
import type { ChangeJournal } from '../workspace/call-workspace.js';

export interface EffectRecord {
  number: number;
  kind: Effect['kind'] | 'move';
  /** The path or prefix, or the service and a few words on the request. */
  target: string;
  /** Where a move led. */
  to?: string;
  bytes: number;
  /** `started` stays only where the station died before the effect had ended. */
  outcome: 'started' | 'done' | Code;
}

/** Whether the outcome says that the effect did not happen, since it was not allowed. */
export const wasRefused = (outcome: EffectRecord['outcome']): boolean =>
  [
    'capability_denied',
    'request_denied',
    'address_private',
    'path_hidden',
    'path_protected',
    'tool_read_only',
  ].includes(outcome);

/** Where effects are written down. */
export interface Journal extends Pick<ChangeJournal, 'defer'> {
  /** For what changes nothing: it may wait in memory until the next `commit` or the end of the call. */
  note(effect: EffectRecord): void;
  /** Durable on return, in one transaction with `change`. */
  commit(effects: EffectRecord[], change?: () => void, unsynced?: boolean): void;
}

/** For a call that leaves no record of its own. */
export const NO_JOURNAL: Journal = { note() {}, defer() {}, commit: (_effects, change) => change?.() };

export class Effects {
  #numbered = 0;
  #calls = 0;
  #bytes = 0;

  /** `onExhausted` must end the call, or a plugin could fill the record with refusals. */
  constructor(
    readonly journal: Journal,
    private readonly limits: CallLimits,
    private readonly onExhausted: (error: StationError) => void,
  ) {}

  get bytesLeft(): number {
    return this.limits.bytes - this.#bytes;
  }

  next(kind: EffectRecord['kind'], target: string): EffectRecord {
    return { number: ++this.#numbered, kind, target: clip(target, LIMITS.path_bytes), bytes: 0, outcome: 'done' };
  }

  /** A journal whose commits also write these records. */
  journalFor(records: () => EffectRecord[]): ChangeJournal {
    const { journal } = this;
    return {
      commit: (change, unsynced) => journal.commit(records(), change, unsynced),
      defer: (change) => journal.defer(change),
    };
  }

  count(): void {
    if (++this.#calls > this.limits.host_calls)
      this.#exhausted(`the call made more than ${this.limits.host_calls} effects`);
  }

  charge(bytes: number, record?: EffectRecord): void {
    if (record) record.bytes += bytes;
    this.#bytes += bytes;
    if (this.bytesLeft < 0) this.#exhausted(`the call's effects moved more than ${this.limits.bytes} bytes`);
  }

  #exhausted(message: string): never {
    const error = new StationError('budget_exhausted', message);
    this.onExhausted(error);
    throw error;
  }
}
