// A recall: where and when an artifact or a package served, who approved it, and on a station, what it touched.
import { posix } from 'node:path';
import type { Clone } from '../../../adapters/git/clone.js';
import { packagesIn } from '../../../adapters/runtimes/mcp/packages.js';
import { sha256 } from '../../../schemas/digest.js';
import type { Manifest } from '../../../schemas/documents.js';
import { type Problem, problemOf } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { Artifacts } from '../../../station/store/artifacts.js';
import { type Home, readHome } from '../../home/home.js';
import { statusRefs } from '../status-branch/read.js';
import { withClones } from './clones.js';
import { type IntroducingCommit, logOf } from './origins.js';
import { type Period, periodsOn } from './periods.js';
import { type Touched, touchedBy } from './touched.js';

/** The start of a digest, or a package. Without a version, any will do. */
export type Recalled = { digest: string } | { name: string; version: string | undefined };

export interface Recall {
  served: (Omit<Period, 'landing' | 'config_root'> & {
    /** The commit of the followed branch that pinned it. */
    approved: IntroducingCommit | null;
    verifiers: string[];
  })[];
  /** Servers whose archives neither git nor the station has, so that their packages are unknown. */
  unsearched: Pick<Period, 'plugin' | 'version' | 'sha256'>[];
  touched?: Touched & { station: string };
  /** Errors from git and missing reports, which leave `served` incomplete. */
  problems: Problem[];
}

/** Python's names are the same whatever their case and separators. */
const spelling = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, '-');

type Suspect = Recall['unsearched'][number] & {
  runtime?: string | null;
  package?: string | null;
  read: () => Promise<Uint8Array | undefined>;
};

/** Decides for each digest once. */
class Search {
  readonly found = new Set<string>();
  readonly unsearched = new Map<string, Recall['unsearched'][number]>();
  readonly #searched = new Set<string>();

  constructor(private readonly recalled: Recalled) {}

  async consider({ read, runtime, package: spec, ...suspect }: Suspect): Promise<void> {
    const { recalled } = this;
    const digest = suspect.sha256;
    if ('digest' in recalled) {
      if (digest.startsWith(recalled.digest)) this.found.add(digest);
      return;
    }
    if (this.#searched.has(digest) || (runtime && runtime !== 'mcp-stdio')) return;
    const bytes = await read();
    const inside = bytes && sha256(bytes) === digest ? await packagesIn(bytes).catch(() => undefined) : undefined;
    const [, name = '', version = ''] = /^\w+:(.+?)(?:\[.*\])?@([^@]+)$/.exec(spec ?? '') ?? [];
    const matches = [{ name, version }, ...(inside ?? [])].some(
      (one) => spelling(one.name) === spelling(recalled.name) && one.version === (recalled.version ?? one.version),
    );
    if (matches) this.found.add(digest);
    if (!matches && !inside) return void this.unsearched.set(digest, suspect);
    this.#searched.add(digest);
    this.unsearched.delete(digest);
  }
}

/** Other plugins may pin the same bytes, so a commit to the file that is named for this one is preferred. */
async function approvalOf(
  config: Clone,
  { plugin, sha256: digest, commit, config_root, landing }: Period,
): Promise<IntroducingCommit | null> {
  if (!commit) return null;
  // A remote server's digest stands in no file, and changes with its manifest.
  const pins = landing?.after?.manifest.runtime === 'mcp-http' ? [] : ['-i', `-S${digest}`];
  const folder = posix.join(config_root, 'plugins');
  const named = ['yaml', 'yml', 'json'].map((ending) => `${folder}/${plugin}.${ending}`);
  const [own] = await logOf(config, commit, named, [...pins, '--max-count=1']);
  const all = await logOf(config, commit, [folder], pins);
  return all.find((one) => one.commit === own?.commit) ?? all[0] ?? null;
}

async function servedIn(config: Clone, periods: Period[], search: Search): Promise<Recall['served']> {
  for (const { plugin, version, sha256: digest, landing, config_root } of periods) {
    const { artifact, runtime, package: spec } = landing?.after?.manifest ?? {};
    const read = async (): Promise<Uint8Array | undefined> =>
      artifact
        ? config.read(`${landing?.receipt?.commit}:${posix.join(config_root, artifact)}`, LIMITS.artifact_bytes)
        : undefined;
    await search.consider({ plugin, version, sha256: digest, runtime, package: spec, read });
  }
  const served: Recall['served'] = [];
  for (const { landing, config_root, ...period } of periods.filter((one) => search.found.has(one.sha256))) {
    const approved = await approvalOf(config, { ...period, landing, config_root });
    served.push({ ...period, approved, verifiers: landing?.reports.map(({ verifier }) => verifier.id) ?? [] });
  }
  return served;
}

/** With `home`, its station's records are searched too, and git is read at the followed address unless `dir` is a clone. */
export async function recall(
  recalled: Recalled,
  { home, dir, station }: { home?: Home; dir?: string; station?: string },
): Promise<Recall> {
  const search = new Search(recalled);
  const { following, manifests = [] } = home
    ? readHome(home, (store, followed) => ({
        following: followed,
        manifests: store.parsed<Manifest>('SELECT manifest FROM generations'),
      }))
    : {};
  for (const { id: plugin, version, sha256: digest, runtime, package: spec } of manifests) {
    const read = async (): Promise<Uint8Array | undefined> =>
      home &&
      readHome(home, (store) =>
        new Artifacts(store).isIntact(digest) ? new Artifacts(store).get(digest).read() : undefined,
      );
    await search.consider({ plugin, version, sha256: digest, runtime, package: spec, read });
  }
  const problems: Problem[] = [];
  const served = await withClones(dir ?? following ?? '.', async (config, status) => {
    const periods: Period[] = [];
    for (const branch of await statusRefs(status, station)) {
      const own = await periodsOn(status, branch);
      periods.push(...own.periods);
      problems.push(...own.gaps);
    }
    return servedIn(config, periods, search);
  }).catch((error: unknown) => {
    // What the station has recorded is worth having even when the git host is down.
    if (!home) throw error;
    problems.push(problemOf(error));
    return [];
  });
  const touched =
    home && readHome(home, (store, { name }) => ({ station: name, ...touchedBy(store, [...search.found]) }));
  return { served, unsearched: [...search.unsearched.values()], touched, problems };
}
