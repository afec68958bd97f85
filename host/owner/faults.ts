// Knows whether the station itself is why calls fail, as with a full disk or a damaged database. The fault is also kept in a
// file, since `station status` runs in another process, and the database may be the thing that cannot be written.
import { rmSync, writeFileSync } from 'node:fs';
import { orUndefined } from '../../adapters/fallible.js';
import { freeBytes } from '../../adapters/files.js';
import { type Code, type Problem, problemOf } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Store } from '../../station/store/store.js';
import type { Home } from '../home/home.js';
import type { Reserve } from '../home/reserve.js';
import { faultOf } from '../home/status.js';

/** One call may meet these by chance. Several in a row, with no call succeeding, show that the machine is at fault. */
const MACHINE_FAULTS: Code[] = ['internal', 'sandbox_unavailable', 'secret_missing', 'artifact_damaged'];

/** A *part* is a hook, a tool gate, a guard or the loop. */
export interface CallRole {
  of_client?: true;
  is_part: boolean;
}

/** Whether a call's end counts for the health checks and the metrics. A part's success does not show that any tool works. */
export const showsHealth = (error: Problem | null, role: CallRole | undefined): boolean =>
  error !== null || !role?.is_part;

export class Faults {
  #current: Problem | undefined;
  /** When a write last failed, and how much room the disk had then. */
  #failedWrite: { at: number; free: number } | undefined;
  #streak = { calls: 0, last_at: 0 };

  constructor(
    private readonly home: Home,
    private readonly store: Store,
    private readonly reserve: Reserve,
    private readonly onChange: (fault: Problem | undefined) => void,
  ) {
    this.#current = faultOf(home);
    if (!this.#current) rmSync(home.fault, { force: true });
    if (this.#current?.code === 'database_damaged' && orUndefined(() => store.damage() === undefined))
      this.#set(undefined);
    store.onFault = (found) => {
      this.#failedWrite = { at: performance.now(), free: orUndefined(() => freeBytes(home.directory)) ?? 0 };
      this.#set(found);
    };
  }

  /** Why the station cannot serve calls, if it cannot. */
  get current(): Problem | undefined {
    return this.#current;
  }

  /** Hears how each live call has ended. A message may quote the call's input, so only the code is kept. */
  noteCall(error: Problem | null): void {
    if (error?.code === 'storage_failed') return this.check(true);
    if (error && !MACHINE_FAULTS.includes(error.code)) return;
    this.#streak = { calls: error ? this.#streak.calls + 1 : 0, last_at: performance.now() };
    const { calls } = this.#streak;
    if (error && calls >= LIMITS.failing_calls)
      this.#set({ code: error.code, message: `the last ${calls} calls have failed`, hint: '`station log` shows why' });
    else if (!error && this.#isStreak()) this.#set(undefined);
  }

  /** Notices a disk that has filled, and a fault that is over. Damage lasts until an owner starts on a sound database. */
  check(suspected = false): void {
    if (this.#current?.code === 'database_damaged' || this.reserve.isSpending) return;
    // A station that is not ready may get no calls, so it must be given the chance of one.
    if (
      this.#isStreak() &&
      performance.now() - this.#streak.last_at < LIMITS.failing_calls_ms &&
      this.#streak.calls > 0
    )
      return;
    try {
      this.reserve.keep();
      if (this.#current && this.#isStillShort()) return;
      if (suspected || this.#current || freeBytes(this.home.directory) < LIMITS.disk_probe_bytes) this.#probe();
      this.#set(undefined);
    } catch (error) {
      this.#set(problemOf(error));
    }
  }

  /** There may be room for the probe, and none for what has just failed. */
  #isStillShort(): boolean {
    const { at = -Infinity, free = 0 } = this.#failedWrite ?? {};
    return (
      performance.now() - at < LIMITS.failing_calls_ms &&
      freeBytes(this.home.directory) < free + LIMITS.disk_probe_bytes
    );
  }

  #isStreak(): boolean {
    return this.#current !== undefined && MACHINE_FAULTS.includes(this.#current.code);
  }

  /** Throws unless both the disk and the database can take more. */
  #probe(): void {
    const file = `${this.home.fault}.probe`;
    try {
      writeFileSync(file, Buffer.alloc(LIMITS.disk_probe_bytes));
    } finally {
      rmSync(file, { force: true });
    }
    this.store.probe();
  }

  #set(fault: Problem | undefined): void {
    const known = this.#current?.code;
    if (fault?.code === known || (fault && known === 'database_damaged')) return;
    this.#current = fault;
    const free = orUndefined(() => freeBytes(this.home.directory));
    const keep = (): void =>
      fault
        ? writeFileSync(this.home.fault, JSON.stringify({ fault, free }), { mode: 0o600 })
        : rmSync(this.home.fault, { force: true });
    orUndefined(() => this.reserve.spendOnSync(keep));
    this.onChange(fault);
  }
}
