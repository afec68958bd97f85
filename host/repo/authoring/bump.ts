// Version bumps of npm packages. A bot or a person edits `package` in a manifest; `station pin` repacks the archive.
import { directoryTree } from '../../../adapters/git/directory.js';
import { readArtifactFile } from '../../../reconciler/load/artifact.js';
import type { Config } from '../../../reconciler/load/config.js';
import { Loader } from '../../../reconciler/load/load.js';
import type { Tree } from '../../../reconciler/ports.js';
import { isAddress } from '../../../schemas/address.js';
import type { Manifest } from '../../../schemas/documents.js';
import { problem, problemOf, type Problem } from '../../../schemas/errors.js';
import { addTo, type Added } from './add.js';
import { parseSpec } from './npm.js';
import { archivedPackage } from './server.js';

export async function bumpProblem(tree: Tree, config: Config, manifest: Manifest): Promise<Problem | undefined> {
  if (manifest.package === undefined || isAddress(manifest.artifact)) return undefined;
  const place = config.locate(manifest, 'package');
  try {
    const { bytes } = await readArtifactFile(tree, manifest.artifact, () => place);
    const { version } = await archivedPackage(manifest, bytes);
    if (version === parseSpec(manifest.package).version) return undefined;
    const held = version === undefined ? 'another package' : `version ${version}`;
    return problem('bump_unfinished', `${manifest.id} names ${manifest.package}, but its archive holds ${held}`, place);
  } catch (error) {
    return { ...problemOf(error), ...place };
  }
}

/** Needs a valid config, to know which archives belong to one plugin and may be replaced. */
export async function finishBumps(dir: string): Promise<{ bumps: Added[]; problems: Problem[] }> {
  const tree = await directoryTree(dir);
  const { config, problems } = await new Loader().load(tree);
  const bumps: Added[] = [];
  if (!config) return { bumps, problems };
  for (const manifest of config.plugins.values()) {
    const found = await bumpProblem(tree, config, manifest);
    if (!found || manifest.package === undefined) continue;
    try {
      if (found.code !== 'bump_unfinished') problems.push(found);
      else bumps.push(await addTo({ dir, tree, config }, manifest.package, { dir, id: manifest.id }, 'pin'));
    } catch (error) {
      problems.push({ ...problemOf(error), ...config.locate(manifest, 'package') });
    }
  }
  return { bumps, problems };
}
