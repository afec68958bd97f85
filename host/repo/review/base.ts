// What the working tree is compared with.
import { downloads } from '../../../adapters/artifacts/downloads.js';
import type { Clone } from '../../../adapters/git/clone.js';
import type { Head } from '../../../reconciler/gate/context.js';
import type { Config } from '../../../reconciler/load/config.js';
import { Loader } from '../../../reconciler/load/load.js';
import type { Tree } from '../../../reconciler/ports.js';
import type { ReviewBase } from '../../../reconciler/review/review.js';
import { short } from '../../../schemas/digest.js';
import type { Manifest } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';

export interface Baseline {
  base: ReviewBase;
  /** Undefined if there was no valid config. */
  before: Head | undefined;
  /** By plugin: other commits that may hold its bytes. */
  origins?: Map<string, string[]>;
}

const UNSHALLOW = 'run `git fetch --unshallow`';

function missing(ref: string): StationError {
  const branch = ref.replace(/^(refs\/remotes\/)?origin\//, '');
  let hint = `run \`git fetch origin ${branch}:refs/remotes/origin/${branch}\`, and use --base origin/${branch}`;
  if (/[~^]/.test(ref)) hint = UNSHALLOW;
  else if (/^[0-9a-f]{40}$/.test(ref)) hint = `run \`git fetch origin ${ref}\``;
  return new StationError('base_missing', `this checkout does not have the base ${ref}`, { hint });
}

/** Falls back to HEAD only if there can be no other branch: in CI, comparing with HEAD would hide every change. */
async function defaultRef(checkout: Clone): Promise<string> {
  const target = process.env.GITHUB_BASE_REF || process.env.CI_MERGE_REQUEST_TARGET_BRANCH_NAME;
  if (target) return `origin/${target}`;
  for (const ref of ['origin/HEAD', 'origin/main', 'origin/master', 'main', 'master'])
    if (await checkout.resolve(ref)) return ref;
  const alone = !(await checkout.optional('remote')) && (await checkout.optional('symbolic-ref', '--quiet', 'HEAD'));
  return alone || !(await checkout.resolve('HEAD')) ? 'HEAD' : 'origin/main';
}

/** The config, with the manifests in `earlier` standing in for its invalid ones. */
export function standingIn(config: Config, earlier: Config['plugins'] | undefined): Config {
  const manifests = [...config.invalid.keys()].flatMap((plugin) => earlier?.get(plugin) ?? []);
  return { ...config, plugins: new Map([...config.plugins, ...manifests.map((one) => [one.id, one] as const)]) };
}

/** R1. A plugin whose manifest is invalid keeps serving its last valid one, with its bytes. */
async function asServed(checkout: Clone, head: Head): Promise<Head> {
  const [manifests, holders, loader] = [new Map<string, Manifest>(), new Map<string, Tree>(), new Loader()];
  let open = [...head.config.invalid.keys()];
  for (const tree of head.older ?? []) {
    if (open.length === 0) break;
    const { applicable: config } = await loader.load(tree);
    for (const manifest of open.flatMap((plugin) => config?.plugins.get(plugin) ?? [])) {
      manifests.set(manifest.id, manifest);
      holders.set(manifest.artifact, tree);
    }
    open = open.filter((plugin) => config?.invalid.has(plugin) ?? true);
  }
  const message = `the manifest of ${open[0]} is invalid, and this clone has no valid one before it`;
  if (open.length > 0 && (await checkout.isShallow()))
    throw new StationError('base_missing', message, { hint: UNSHALLOW });
  const tree = { ...head.tree, entry: (path: string) => (holders.get(path) ?? head.tree).entry(path) };
  return { ...head, tree, config: standingIn(head.config, manifests) };
}

/** R1. A station stays on the last valid config, so that is what a change to an invalid one is measured against. */
export async function configAt(
  checkout: Clone,
  loader: Loader,
  base: ReviewBase & { commit: string },
): Promise<Baseline> {
  const noted = (note: string): ReviewBase => ({ ...base, notes: [...base.notes, note] });
  const limit = `--max-count=${LIMITS.review_commits}`;
  const commits = await checkout.lines('rev-list', '--first-parent', limit, base.commit, '--');
  for (const [index, commit] of commits.entries()) {
    const tree = checkout.tree(commit);
    const { applicable: config } = await loader.load(tree);
    if (!config) continue;
    const older = commits.slice(index + 1).map((one) => checkout.tree(one));
    const before = await asServed(checkout, { commit, tree, older, config, downloads });
    if (commit === base.commit) return { base, before };
    const note = `it has no valid config, so the last valid one, in ${short(commit)}, stands in for it`;
    return { base: noted(note), before };
  }
  const hasConfig = await checkout.tree(base.commit).entry('station.yaml');
  if (hasConfig && (await checkout.isShallow())) {
    const message = `the config in ${base.name} is invalid, and this clone has no valid one before it`;
    throw new StationError('base_missing', message, { hint: UNSHALLOW });
  }
  return { base: noted(`it has no ${hasConfig ? 'valid ' : ''}config, so everything is new`), before: undefined };
}

export async function committedBase(checkout: Clone, loader: Loader, given: string | undefined): Promise<Baseline> {
  const name = given ?? (await defaultRef(checkout));
  const tip = await checkout.resolve(name);
  if (!tip && name === 'HEAD')
    return { base: { name: 'an empty repository', commit: null, notes: [] }, before: undefined };
  if (!tip) throw missing(name);
  const fork = await checkout.mergeBase(tip);
  const remedy = (await checkout.isShallow()) ? ' (`git fetch --unshallow` would find one)' : '';
  const notes = fork ? [] : [`there is no merge base here${remedy}, so newer commits on the base show as undone`];
  return configAt(checkout, loader, { name, commit: fork ?? tip, notes });
}
