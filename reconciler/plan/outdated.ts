import type { Loaded } from '../load/config.js';
import { isCandidate } from './changes.js';
import { withdrawals } from './environments.js';
import type { Batch } from './plan.js';
import { documentHash, judgesOf } from './judges.js';
import { revocations } from './revocations.js';

/** Whether a newer commit makes it pointless, or wrong, to go on with these changes. */
export function isOutdated({ changes, environments }: Batch, { config, grants }: Loaded): boolean {
  const candidates = changes.filter(isCandidate);
  if (
    withdrawals(
      grants.environments,
      environments.flatMap(({ after }) => after ?? []),
    ).length > 0
  )
    return true;
  // All that counts in an invalid commit is what it takes away.
  if (!config)
    return (
      revocations(
        grants,
        candidates.flatMap(({ grant }) => grant ?? []),
      ).length > 0
    );
  if (environments.some(({ id, after }) => documentHash(config.environments.get(id)) !== documentHash(after)))
    return true;
  return changes.some((change) => {
    const manifest = config.plugins.get(change.plugin);
    if (!isCandidate(change)) return manifest !== undefined;
    return (
      documentHash(manifest) !== documentHash(change.manifest) ||
      documentHash(config.grants.get(change.plugin)) !== documentHash(change.grant) ||
      judgesOf(config, change.plugin).hash !== change.judges.hash
    );
  });
}
