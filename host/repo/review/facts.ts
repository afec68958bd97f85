// What a plan needs beyond the documents: the descriptions of changed artifacts, and whether they were pinned before.
import type { Clone } from '../../../adapters/git/clone.js';
import { packagesIn } from '../../../adapters/runtimes/mcp/packages.js';
import type { Head } from '../../../reconciler/gate/context.js';
import { findArtifact, readArtifact } from '../../../reconciler/load/artifact.js';
import type { Loader } from '../../../reconciler/load/load.js';
import type { ReviewFacts } from '../../../reconciler/review/review.js';
import { isAddress } from '../../../schemas/address.js';
import type { Description, Manifest } from '../../../schemas/documents.js';
import { type Problem, problemOf } from '../../../schemas/errors.js';
import { same } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Runtimes } from '../../../station/ports/runtime.js';
import { isServer, type Package } from '../../../schemas/server.js';
import { describeArtifact } from '../../../station/registry/describe.js';
import { sourceProblem } from '../authoring/source-digest.js';
import type { Baseline } from './base.js';

async function described(
  runtimes: Runtimes,
  side: Head,
  manifest: Manifest,
): Promise<Description | Problem | undefined> {
  // An MCP server's tools are listed in its manifest, so it need not be started.
  if (isServer(manifest)) return undefined;
  const read = findArtifact(side, manifest);
  return read.then(({ bytes }) => describeArtifact(runtimes, { runtime: manifest.runtime, bytes })).catch(problemOf);
}

async function packagesOf(side: Head | undefined, manifest: Manifest | undefined): Promise<Package[] | Problem> {
  if (!side || manifest?.runtime !== 'mcp-stdio') return [];
  return findArtifact(side, manifest)
    .then(({ bytes }) => packagesIn(bytes))
    .catch(problemOf);
}

async function pinAt(checkout: Clone, loader: Loader, commit: string, id: string): Promise<string | undefined> {
  return (await loader.load(checkout.tree(commit))).applicable?.plugins.get(id)?.sha256;
}

/** The search only finds candidates: a digest in a comment, or in another plugin's manifest, makes no rollback. */
async function pinnedBefore(
  checkout: Clone,
  loader: Loader,
  base: string,
  { id, sha256 }: Manifest,
): Promise<string | undefined> {
  for (const commit of await checkout.beforeChangesOf(sha256, 'plugins', base, LIMITS.review_commits))
    if ((await pinAt(checkout, loader, commit, id)) === sha256) return commit;
  return undefined;
}

/** Whether these bytes were an upgrade that the history of the manifest's `file` has since gone back past. */
async function wasReverted(
  checkout: Clone,
  loader: Loader,
  base: string,
  file: string,
  { id, sha256 }: Manifest,
): Promise<boolean> {
  const line: string[] = [];
  let wasPinned = false;
  for (const commit of (await checkout.changesOf(file, base, LIMITS.review_commits)).reverse()) {
    const pin = await pinAt(checkout, loader, commit, id);
    if (pin === undefined) continue;
    wasPinned ||= pin === sha256;
    if (line.includes(pin)) line.length = line.indexOf(pin);
    line.push(pin);
  }
  return wasPinned && !line.includes(sha256);
}

async function stalePins(before: Head | undefined, after: Head): Promise<Problem[]> {
  const { config, tree } = after;
  const found: Problem[] = [];
  for (const pinned of [...config.plugins.values(), ...config.verifiers.values()]) {
    const old = (pinned.kind === 'Plugin' ? before?.config.plugins : before?.config.verifiers)?.get(pinned.id);
    const { artifact } = pinned;
    if (pinned.kind === 'Plugin' && config.invalid.has(pinned.id)) continue;
    const unmoved = async (): Promise<boolean> =>
      old?.sha256 === pinned.sha256 &&
      old.artifact === artifact &&
      (await before?.tree.entry(artifact))?.id === (await tree.entry(artifact))?.id;
    try {
      if (!isAddress(artifact) && !(await unmoved())) await readArtifact(after, pinned);
      const source = pinned.kind === 'Plugin' && pinned.source;
      if (!source || same((await before?.tree.list(source.path)) ?? null, await tree.list(source.path))) continue;
      const stale = await sourceProblem(tree, config, pinned);
      if (stale) found.push(stale);
    } catch (error) {
      found.push(problemOf(error));
    }
  }
  return found;
}

export async function gatherFacts(
  runtimes: Runtimes,
  checkout: Clone,
  loader: Loader,
  { before, origins }: Baseline,
  after: Head,
): Promise<ReviewFacts> {
  const facts: ReviewFacts = {
    descriptions: new Map(),
    packages: new Map(),
    pinned_before: new Map(),
    stray_pins: await stalePins(before, after),
  };
  for (const [id, manifest] of after.config.plugins) {
    const old = before?.config.plugins.get(id);
    if (old?.sha256 === manifest.sha256 && old.runtime === manifest.runtime) continue;
    // After a rollback, the commits that a station reported hold other bytes.
    const moved = old && origins && before && (await pinnedBefore(checkout, loader, before.commit, old));
    const trees = [...(origins?.get(id) ?? []), ...(moved ? [moved] : [])].map((commit) => checkout.tree(commit));
    facts.descriptions.set(id, {
      before: before && old && (await described(runtimes, { ...before, older: trees }, old)),
      after: await described(runtimes, after, manifest),
    });
    if (manifest.runtime === 'mcp-stdio')
      facts.packages.set(id, {
        before: await packagesOf(before && { ...before, older: trees }, old),
        after: await packagesOf(after, manifest),
      });
    const commit =
      before && old?.sha256 !== manifest.sha256 && (await pinnedBefore(checkout, loader, before.commit, manifest));
    if (!commit) continue;
    const is_rollback = !(await wasReverted(
      checkout,
      loader,
      before.commit,
      after.config.locate(manifest).file,
      manifest,
    ));
    facts.pinned_before.set(id, { commit, is_rollback });
  }
  return facts;
}
