// Each newly trusted commit is taken in by itself, so a station that polls rarely ends up where a busy one does.
import { StationError } from '../../schemas/errors.js';
import type { Station } from '../../station/station.js';
import { bareDecision } from '../ledger/decision.js';
import type { Blame } from '../ledger/history.js';
import type { Ledger } from '../ledger/ledger.js';
import { readArtifact } from '../load/artifact.js';
import type { Config, GrantsRead, Loaded } from '../load/config.js';
import type { Loader } from '../load/load.js';
import { revocations } from '../plan/revocations.js';
import type { Source, Tree } from '../ports.js';

export interface Parts {
  station: Station;
  ledger: Ledger;
  source: Source;
  loader: Loader;
}

/** R4. It reaches plugins that serve, that still have calls in flight, and that a rollback could bring back. */
export function takeAway({ station, ledger }: Parts, grants: GrantsRead, commit: string, drift?: string): void {
  const { registry, leases, store } = station;
  const others = [...leases.all().map(({ manifest }) => manifest.id), ...ledger.probations.plugins()];
  store.transaction(() => {
    for (const grant of revocations(grants, registry.grantsInUse(others))) {
      const { plugin } = grant;
      const before = registry.serving(plugin);
      registry.revise(grant, commit);
      ledger.history.owe(plugin, [commit]);
      if (!before) continue;
      const decision = bareDecision(
        { plugin, action: 'narrow', outcome: 'applied', commit },
        before,
        registry.serving(plugin),
      );
      ledger.log.add({ ...decision, plan: { ...decision.plan, commits: [commit], grant }, drift });
    }
  });
  leases.recheck();
}

/** R6 may call on a commit's judges after later commits have replaced them. One that is broken matters only then. */
async function keepVerifiers({ artifacts }: Station, tree: Tree, config: Config): Promise<void> {
  for (const verifier of config.verifiers.values()) {
    try {
      if (!artifacts.has(verifier.sha256)) artifacts.put((await readArtifact(tree, config, verifier)).bytes);
    } catch (error) {
      if (!(error instanceof StationError && error.problem.file)) throw error;
    }
  }
}

/** A change is owed to `commit`, unless invalid commits came before it: then to those that touched the plugin's files. */
async function blameFor({ ledger, source, loader }: Parts, commit: string, config: Config): Promise<Blame> {
  const lastValid = ledger.history.lastValid();
  const stretch = lastValid && lastValid !== ledger.trusted.get() ? await source.since(lastValid, commit) : undefined;
  if (!lastValid || !stretch) return () => [commit];

  const start = await loader.load(source.tree(lastValid));
  const steps = [{ oid: lastValid, files: start.files }];
  for (const { oid } of stretch) steps.push({ oid, files: (await loader.load(source.tree(oid))).files });
  return (plugin) => {
    const paths = [start.config, config].flatMap((one) =>
      [one?.plugins.get(plugin), one?.grants.get(plugin)].flatMap((document) =>
        one && document ? [one.locate(document).file] : [],
      ),
    );
    return steps
      .filter(
        ({ files }, index) => index > 0 && paths.some((path) => files.get(path) !== steps[index - 1]?.files.get(path)),
      )
      .map(({ oid }) => oid);
  };
}

/** Trusts `commit`, takes away what it takes away, and remembers what it changed: all three or none. */
export async function absorb(parts: Parts, commit: string, onTrusted: (loaded: Loaded) => void): Promise<void> {
  const { station, ledger, source, loader } = parts;
  const tree = source.tree(commit);
  const loaded = await loader.load(tree);
  const { config, grants } = loaded;
  if (config) await keepVerifiers(station, tree, config);
  const blame = config && (await blameFor(parts, commit, config));
  station.store.transaction(() => {
    takeAway(parts, grants, commit);
    if (config && blame) ledger.history.advance(commit, config, blame);
    ledger.trusted.set(commit);
    ledger.vouched.clear();
  });
  onTrusted(loaded);
}
