import { Clone, withScratchClone } from '../../../adapters/git/clone.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Following } from '../../home/home.js';

function withFetched<Result>(url: string, work: (clone: Clone) => Promise<Result>): Promise<Result> {
  return withScratchClone(url, (clone) => clone.fetch(LIMITS.git_idle_ms).then(() => work(clone)));
}

/** Gives `work` the config repo and the one with the status branches: a user's own clone, or new ones of what a station follows. */
export function withClones<Result>(
  source: string | Following,
  work: (config: Clone, status: Clone) => Promise<Result>,
): Promise<Result> {
  if (typeof source === 'string') return new Clone(source).use((clone) => work(clone, clone));
  const { url, status_remote } = source;
  return withFetched(url, (config) =>
    status_remote ? withFetched(status_remote.url, (status) => work(config, status)) : work(config, config),
  );
}
