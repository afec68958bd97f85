// How far the followed branch is trusted. Newer commits may be trusted while a pass runs, and that pass then plans again.
import type { Problem } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { Mutex } from '../../schemas/semaphore.js';
import type { Attribution } from '../ledger/decision.js';
import type { Narrowings } from '../ledger/ledger.js';
import { accept, trust } from './history.js';
import type { TrustDeps } from './record.js';

/** What is trusted at one moment. */
export interface Trusted {
  commit: string;
  /** What operators have removed in commits behind a hold. */
  withheld: Narrowings[];
  isCurrent: () => boolean;
  /** Resolves when `isCurrent` has become false. */
  outdated: Promise<undefined>;
}

export interface BranchDeps extends TrustDeps {
  /** R4. Runs `work` again, with room that was held back, if it fails on a full disk. */
  despiteFullDisk<Result>(work: () => Promise<Result>): Promise<Result>;
}

export class FollowedBranch {
  /** The head that was last fetched and checked, and why it is held, if it is. */
  head: string | undefined;
  held: Problem | undefined;
  readonly #trusting = new Mutex();
  #trustings = 0;
  #afterTrusting = (): void => {};

  constructor(private readonly deps: BranchDeps) {}

  /** Fetches, trusts each new commit that may be trusted (R2, R3), and narrows what it narrows (R4). */
  trustNewCommits(): Promise<void> {
    return this.#fetchAndTrust((head) => trust(this.deps, head));
  }

  /** As `trustNewCommits`, but an operator accepts the held commit whose id starts with `prefix`. */
  accept(prefix: string, attribution: Attribution): Promise<void> {
    return this.#fetchAndTrust((head) => accept(this.deps, head, prefix, attribution));
  }

  /** The commits before an unsigned one are still applied. Those of a history that was rewritten may be gone, so none is. */
  toApply(): Trusted | undefined {
    const { ledger } = this.deps;
    const [commit, withheld] = [ledger.trusted.get(), ledger.withheld.get()];
    if (!commit || this.held?.code === 'history_rewritten') return undefined;
    let known = { trustings: -1, isCurrent: true };
    // Each step of each proposal asks, and the answer changes only while commits are trusted.
    const isCurrent = (): boolean => {
      if (!this.#trusting.idle || known.trustings !== this.#trustings)
        known = {
          trustings: this.#trustings,
          isCurrent: ledger.trusted.get() === commit && same(ledger.withheld.get(), withheld),
        };
      return known.isCurrent;
    };
    const outdated = new Promise<undefined>((resolve) => {
      this.#afterTrusting = () => (isCurrent() ? undefined : resolve(undefined));
    });
    return { commit, withheld: Object.values(withheld ?? {}), isCurrent, outdated };
  }

  /** Brings the mirror up to date, and gives the head. */
  fetch(): Promise<string> {
    return this.deps.despiteFullDisk(() => this.deps.source.fetch());
  }

  #fetchAndTrust(trustUpTo: (head: string) => Promise<Problem | undefined>): Promise<void> {
    return this.#trusting.run(async () => {
      const head = await this.fetch();
      try {
        this.held = await this.deps.despiteFullDisk(() => trustUpTo(head));
      } finally {
        this.head = head;
        this.#trustings++;
        this.#afterTrusting();
      }
    });
  }
}
