// Signers whose keys cannot verify any commit. The loader does not refuse them, since a key may expire long after it was committed.
import { keyProblem } from '../../../adapters/git/signature.js';
import type { Config } from '../../../reconciler/load/config.js';
import type { Signer } from '../../../schemas/documents.js';
import { problem, type Problem } from '../../../schemas/errors.js';
import { same } from '../../../schemas/json.js';

export async function unusableKeys(config: Config): Promise<Map<Signer, Problem>> {
  const found = new Map<Signer, Problem>();
  for (const [index, signer] of (config.station.signers ?? []).entries()) {
    const fault = await keyProblem(signer.key);
    const place = config.locate(config.station, 'signers', index, 'key');
    const hint = 'no commit can pass under it: paste a whole, current public key, or remove the signer';
    if (fault) found.set(signer, problem('value_invalid', `the key of ${signer.name} ${fault}`, { ...place, hint }));
  }
  return found;
}

/** Those that a change brings. One that the base has counts only if the change leaves no operator who can sign. */
export async function newlyUnusableKeys(before: Config | undefined, after: Config): Promise<Problem[]> {
  const [old = [], signers = []] = [before?.station.signers, after.station.signers];
  if (same(old, signers)) return [];
  const unusable = await unusableKeys(after);
  const isLockedOut = signers.every((signer) => signer.role !== 'operator' || unusable.has(signer));
  return [...unusable].flatMap(([{ key }, found]) => (isLockedOut || !old.some((one) => one.key === key) ? found : []));
}
