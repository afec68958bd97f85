// What `station pin` does for MCP servers. After a bot or a person has edited `package` in a manifest, it packs that version.
import type { SignInPrompt } from '../../../adapters/oauth/loopback.js';
import { downloads } from '../../../adapters/artifacts/downloads.js';
import { readArtifact, readArtifactFile } from '../../../reconciler/load/artifact.js';
import type { Config } from '../../../reconciler/load/config.js';
import type { Tree } from '../../../reconciler/ports.js';
import { isAddress } from '../../../schemas/address.js';
import type { Manifest } from '../../../schemas/documents.js';
import { problem, problemOf, type Problem } from '../../../schemas/errors.js';
import { isRemote } from '../../../schemas/remote.js';
import { asLocalServer } from '../../../station/invoke/server-start.js';
import { accessOf } from './access.js';
import { pinRemote } from './add-remote.js';
import { addTo } from './add.js';
import { type Added, grantSummary, type Repo } from './added.js';
import { listingFacts, parseDraft, updatedManifest } from './drafts.js';
import { parseSpec } from './servers/package-spec.js';
import { archivedPackage } from './servers/programs.js';
import { type TrialOptions, tryServer } from './servers/trial.js';
import { writeAll } from './write.js';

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

/** Adds the pins that a manifest without `server` lacks, from the archive that it already has. */
async function completePins({ dir, tree, config }: Repo, manifest: Manifest, options: TrialOptions): Promise<Added> {
  const { id, run, capabilities } = asLocalServer(manifest);
  const { bytes } = await readArtifact({ tree, config, downloads }, manifest);
  const { listing, notes } = await tryServer(
    { id, run, capabilities },
    accessOf(dir, config, id, capabilities, {}).grant,
    bytes,
    options,
  );
  const { file } = config.locate(manifest);
  const text = updatedManifest(dir, file, manifest, listingFacts(id, listing));
  const plugin = parseDraft(text, id, { root: tree.root, file }, listing);
  const grant = config.grants.get(id);
  const summary = grantSummary(config, grant ? config.locate(grant).file : `grants/${id}.yaml`, plugin, grant);
  return {
    plugin,
    written: writeAll(dir, [{ file, text, exists: true }]),
    packed: [],
    skipped: [],
    notes,
    grant: summary,
  };
}

/** With `prompt`, remote servers get their credentials. */
export type PinOptions = TrialOptions & { prompt?: SignInPrompt };

export interface ServerPins {
  bumps: Added[];
  /** The servers whose manifests have gained the pins that they lacked. */
  completed: Added[];
  /** The remote servers that now say something else. */
  repinned: Added[];
  /** Why a server's pins were left as they are. It still lands, so these are no problems. */
  warnings: Problem[];
  problems: Problem[];
}

/** Needs a valid config, to know which archives belong to one plugin and may be replaced. */
export async function pinServers(repo: Repo, options: PinOptions): Promise<ServerPins> {
  const { dir, tree, config } = repo;
  const result: ServerPins = { bumps: [], completed: [], repinned: [], warnings: [], problems: [] };
  for (const manifest of config.plugins.values()) {
    const found = await bumpProblem(tree, config, manifest);
    const failed = (list: Problem[], key: string) => (error: unknown) =>
      void list.push({ ...problemOf(error), ...config.locate(manifest, key) });
    if (found?.code === 'bump_unfinished' && manifest.package !== undefined)
      await addTo(repo, manifest.package, { dir, id: manifest.id, ...options }, 'pin').then(
        (added) => result.bumps.push(added),
        failed(result.problems, 'package'),
      );
    else if (found) result.problems.push(found);
    else if (isRemote(manifest))
      await pinRemote(repo, manifest, options.prompt).then(
        (added) => added.written.length > 0 && result.repinned.push(added),
        // Whoever signs in is there to see a failure. An unattended run may be about another plugin.
        failed(options.prompt ? result.problems : result.warnings, 'url'),
      );
    else if (manifest.runtime === 'mcp-stdio' && !manifest.server)
      await completePins(repo, manifest, options).then(
        (added) => result.completed.push(added),
        failed(result.warnings, 'id'),
      );
  }
  return result;
}
