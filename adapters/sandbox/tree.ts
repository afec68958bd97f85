// A running process tree: enforces its limits, and stops and resumes it between calls.
import { constants } from 'node:os';
import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { problem, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Confined, Confinement } from '../../station/ports/sandbox.js';
import { membersOf, reap } from './group.js';
import { attempt } from './linux.js';
import { allStopped, exceededLimit, heldBy, writtenBy } from './usage.js';

const { SIGSTOP, SIGCONT } = constants.signals;
const [P_PID, WNOHANG, WSTOPPED, WNOWAIT] = [1, 1, 2, 0x1000000];
/** Stopping is usually faster than the shortest timer, so for this long it is checked on every event loop turn. */
const EAGER_MS = 2;
/** Each thread must run in order to stop, often on the station's own processor. So the station sleeps between two checks. */
const YIELD_MS = 0.05;
const NEVER_NOTIFIED = new Int32Array(new SharedArrayBuffer(4));
/** A parent in vfork cannot stop until its child runs on. After this long, the tree is resumed and stopped again. */
const ATTEMPT_MS = 50;

export type Exit = Awaited<Confined['ended']>;

export class ProcessTree {
  /** Once the leader is reaped, the group id may be reused. */
  #alive = true;
  #ended: Promise<Exit> | undefined;
  #limit: Problem | undefined;
  #forks = 0;
  #writtenBefore = 0;
  #sampler: NodeJS.Timeout | undefined;
  /** Running time until the next usage sample. It carries over a stop, or short calls would never be sampled. */
  #untilSample: number = LIMITS.process_sample_ms;
  #runningSince = 0;
  #stopping: Promise<void> | undefined;
  #stopped = false;

  constructor(
    private readonly group: number,
    private readonly exited: Promise<Exit>,
    private readonly kill: () => void,
    private readonly limits: Confinement['limits'],
  ) {}

  /** The bytes that the tree had written when it was last resumed. */
  get written(): number {
    return this.#writtenBefore;
  }

  memoryBytes(): number {
    return this.#alive ? heldBy(this.members()) : 0;
  }

  mayFork(): boolean {
    return this.#forks++ < this.limits.forks;
  }

  /** Settles when the whole tree is dead. */
  watch(): Promise<Exit> {
    this.#sampleLater();
    this.#ended = this.exited.then(async (exit) => {
      this.#alive = false;
      clearTimeout(this.#sampler);
      this.kill();
      await reap(this.group);
      return this.#limit ? { ...exit, limit: this.#limit } : exit;
    });
    return this.#ended;
  }

  async stop(): Promise<void> {
    await (this.#stopping ??= this.#halt());
    if (!this.#alive) await this.#ended;
  }

  resume(): void {
    if (!this.#alive || !this.#stopping) return;
    if (!this.#stopped) return void this.#stopping.then(() => this.resume());
    const members = this.members();
    // Surviving processes still count as forks, or a tree could grow with each call.
    this.#forks = members.length - 1;
    this.#writtenBefore = writtenBy(members);
    this.#stopping = undefined;
    this.#stopped = false;
    this.#signal(SIGCONT);
    this.#sampleLater();
  }

  members(): number[] {
    return this.#forks === 0 ? [this.group] : membersOf(this.group);
  }

  #signal(signal: number): void {
    attempt('kill', -this.group, signal);
  }

  #end(limit: Problem): void {
    this.#limit ??= limit;
    this.kill();
  }

  #sampleLater(): void {
    this.#runningSince = performance.now();
    this.#sampler = setTimeout(() => this.#sample(), Math.max(1, Math.ceil(this.#untilSample)));
  }

  #sample(): void {
    this.#untilSample = LIMITS.process_sample_ms;
    const limit = exceededLimit(this.members(), this.limits.memory_mib, this.#writtenBefore);
    if (limit) this.#end(limit);
    else this.#sampleLater();
  }

  #isStopped(): boolean {
    const { group } = this;
    // waitid reports the leader as stopped only when all its threads have stopped.
    const info = Buffer.alloc(128);
    attempt('waitid', P_PID, group, info, WSTOPPED | WNOHANG | WNOWAIT);
    if (info.readInt32LE(16) !== group) return false;
    const others = (): number[] => this.members().filter((pid) => pid !== group);
    // Checked twice, because a thread that calls execve changes its id, and one scan could miss it.
    return allStopped(others()) && allStopped(others());
  }

  async #halt(): Promise<void> {
    const began = performance.now();
    for (let attemptBegan = began; this.#alive;) {
      // Sent on every round, because an execve in progress can swallow the signal.
      this.#signal(SIGSTOP);
      if (!this.#limit && this.#isStopped()) break;
      const now = performance.now();
      if (now - began > LIMITS.process_stop_ms)
        this.#end(problem('stop_failed', `the processes did not stop within ${LIMITS.process_stop_ms} ms`));
      if (now - attemptBegan > ATTEMPT_MS) {
        attemptBegan = now;
        this.#signal(SIGCONT);
      }
      const eager = now - began < EAGER_MS;
      if (eager) Atomics.wait(NEVER_NOTIFIED, 0, 0, YIELD_MS);
      await (eager ? turn() : sleep(1));
    }
    clearTimeout(this.#sampler);
    this.#untilSample -= performance.now() - this.#runningSince;
    if (this.#alive && this.#untilSample <= 0) {
      this.#sample();
      clearTimeout(this.#sampler);
    }
    this.#stopped = true;
    if (this.#limit) await this.#ended;
  }
}
