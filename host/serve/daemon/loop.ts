// Decides when a pass is worth running. An idle poll asks the remote for one ref, and reads nothing about plugins.
import type { PassContext } from '../../../reconciler/gate/context.js';
import type { PassReport } from '../../../reconciler/reconciler.js';
import { isFetchProblem, isPushProblem, notReady } from '../../../reconciler/report/readiness.js';
import { nextAfter, type Problem, problemOf } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Owner } from '../../owner/owner.js';

export const POLL_RESULTS = ['idle', 'pass', 'busy', 'failed', 'backed_off'] as const;
type PollResult = (typeof POLL_RESULTS)[number];

/** When to run another pass though the head stays where it is. */
type NextPass = 'next_poll' | 'after_backoff' | 'drift_check';

function nextPassAfter(report: PassReport): NextPass {
  const { problems } = report;
  const others = notReady(report);
  const waits = others.filter(({ state }) => state === 'waiting');
  const rolesAwaitWindow = report.ui?.waiting && !report.suspended;
  const awaitsWindow = rolesAwaitWindow || waits.some(({ problem }) => problem?.code === 'blackout');
  if (problems.some(isFetchProblem) || awaitsWindow) return 'next_poll';
  const undecided = [...problems, ...others.flatMap(({ problem }) => problem ?? [])].some(
    (found) => nextAfter(found) === 'wait' || found.code === 'name_taken',
  );
  return undecided || waits.length > 0 ? 'after_backoff' : 'drift_check';
}

/** Exponential backoff. */
class Backoff {
  #wait_ms = 0;
  #until = 0;

  get over(): boolean {
    return performance.now() >= this.#until;
  }

  /** A failure during the wait, as of a pass that a user requested, does not lengthen it. */
  failed(): void {
    if (!this.over) return;
    this.#wait_ms = Math.min(this.#wait_ms * 2 || LIMITS.backoff_first_ms, LIMITS.backoff_most_ms);
    this.#until = performance.now() + this.#wait_ms;
  }

  reset(): void {
    this.#wait_ms = this.#until = 0;
  }
}

export class Loop {
  readonly #stop = new AbortController();
  readonly #context: PassContext;
  readonly #outage = new Backoff();
  readonly #retry = new Backoff();
  /** The commit that the last pass tried to apply, and the problems that stopped it. */
  #head: string | null = null;
  #problems: Problem[] = [];
  #nextPass: NextPass = 'next_poll';
  #passed_at = 0;
  #polling = false;
  #asked = false;
  #asked_at = -Infinity;

  constructor(
    private readonly owner: Owner,
    emit: PassContext['emit'],
  ) {
    this.#context = { signal: this.#stop.signal, emit };
    // Passes that a command asked for count too.
    owner.events.on('pass', (report) => this.#passed(report.commit, report.problems, nextPassAfter(report)));
  }

  async poll(): Promise<PollResult> {
    const { passes } = this.owner;
    if (passes.running || this.#polling) {
      passes.lookAhead();
      return 'busy';
    }
    if (!this.#outage.over) return 'backed_off';
    this.#polling = true;
    const fetched = await this.owner
      .reconciler()
      .then(({ branch }) => branch.fetch())
      .catch(problemOf);
    this.#polling = false;
    return typeof fetched === 'string' ? this.#reached(fetched) : this.#failed(fetched);
  }

  /** Requests a pass now. Bursts are merged and rate-limited, but a pass always starts after the last request. */
  ask(): void {
    if (this.#asked) return;
    this.#asked = true;
    const wait_ms = Math.max(0, this.#asked_at + LIMITS.asked_pass_gap_ms - performance.now());
    setTimeout(() => {
      this.#asked = false;
      this.#asked_at = performance.now();
      this.#pass(this.#head);
    }, wait_ms).unref();
  }

  stop(): void {
    this.#stop.abort();
    this.owner.stopPasses();
  }

  #reached(head: string): PollResult {
    this.#outage.reset();
    const due =
      head !== this.#head ||
      this.#nextPass === 'next_poll' ||
      (this.#nextPass === 'after_backoff' && this.#retry.over) ||
      performance.now() - this.#passed_at >= LIMITS.drift_check_ms;
    if (!due) return 'idle';
    this.#pass(head);
    return 'pass';
  }

  /** Runs one pass to report the outage. Later polls only check whether the remote is back. */
  #failed(fault: Problem): PollResult {
    this.#outage.failed();
    if (this.#problems.some(({ code }) => code === fault.code)) this.#nextPass = 'next_poll';
    else this.#pass(this.#head);
    return 'failed';
  }

  #pass(head: string | null): void {
    if (this.#stop.signal.aborted) return;
    this.owner.passes.request(this.#context).catch((error: unknown) => {
      this.#passed(head, [problemOf(error)], 'after_backoff');
      this.owner.events.emit('fault', error);
    });
  }

  #passed(head: string | null, problems: Problem[], nextPass: NextPass): void {
    if (head !== this.#head || nextPass === 'drift_check') this.#retry.reset();
    if (nextPass === 'after_backoff') this.#retry.failed();
    if (!problems.some(isFetchProblem) && nextPass !== 'after_backoff') this.#outage.reset();
    this.#head = head;
    this.#problems = problems;
    this.#nextPass = nextPass;
    this.#passed_at = performance.now();
  }

  /** Whether the last pass could use its commit. A failed status push does not count as a problem. */
  get good(): boolean {
    return this.#problems.every(isPushProblem);
  }
}
