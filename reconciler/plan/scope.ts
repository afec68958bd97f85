// Which plugins a plan must look at, so that it costs what has changed and not what there is.
import type { Store } from '../../station/store/store.js';
import { changedPlugins, type Config } from '../load/config.js';
import type { Scope } from './changes.js';
import type { Batch } from './plan.js';

export class PlanScope {
  /** What the last plan was made from. */
  #last: { config: Config; others_version: number } | undefined;
  /** The plugins for which that plan had a change, and those whose rows this connection has written since. */
  #open = new Set<string>();

  constructor(private readonly store: Store) {
    store.watch(['serving', 'generations', 'policies', 'approvals', 'revocations'], 'plugin', (plugin) =>
      this.#open.add(plugin),
    );
  }

  /** Gives `plan` every plugin that can differ from `config`. That is all of them if `whole` is set. */
  plan(config: Config, whole: boolean, plan: (scope: Scope) => Batch[]): Batch[] {
    const others_version = this.store.othersVersion();
    const last = !whole && this.#last?.others_version === others_version ? this.#last : undefined;
    const changed = last && changedPlugins(last.config, config);
    const batches = plan(changed && new Set([...changed, ...this.#open]));
    this.#last = { config, others_version };
    this.#open = new Set(batches.flatMap(({ changes }) => changes.map(({ plugin }) => plugin)));
    return batches;
  }
}
