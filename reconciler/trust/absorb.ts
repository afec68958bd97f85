// Each newly trusted commit is taken in by itself, so a station that polls rarely ends up where a busy one does.
import type { Environment, Grant, Signer } from '../../schemas/documents.js';
import { LIMITS } from '../../schemas/limits.js';
import { StationError } from '../../schemas/errors.js';
import type { Station } from '../../station/station.js';
import { bareDecision } from '../ledger/decision.js';
import type { Blame } from '../ledger/history.js';
import type { Ledger } from '../ledger/ledger.js';
import { readArtifact } from '../load/artifact.js';
import type { Config, GrantsRead, Loaded } from '../load/config.js';
import type { Loader } from '../load/load.js';
import { environmentDecision } from '../gate/environment-outcome.js';
import { environmentIn, subjectOf, withdrawals } from '../plan/environments.js';
import { revocations } from '../plan/revocations.js';
import type { Commit, Downloads, Source, Tree } from '../ports.js';

export interface Parts {
  station: Station;
  ledger: Ledger;
  source: Source;
  loader: Loader;
  downloads: Downloads;
  /** The public key that signs this station's status. */
  ownKey: string;
}

/** R4 reaches plugins that serve, that still have calls in flight, and that a rollback could bring back. */
export function grantsInUse({ station: { registry, leases }, ledger }: Parts): Grant[] {
  return registry.grantsInUse([...leases.all().map(({ manifest }) => manifest.id), ...ledger.probations.plugins()]);
}

/** Makes these narrower grants the current ones. */
export function narrow(
  { station: { registry, leases, store }, ledger }: Parts,
  grants: Grant[],
  commit: string,
  drift?: string,
): void {
  store.transaction(() => {
    for (const grant of grants) {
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

/** Makes these narrower environments the current ones. */
export function withdraw(
  { station: { environments, store }, ledger }: Parts,
  narrower: Environment[],
  commit: string,
  drift?: string,
): void {
  store.transaction(() => {
    for (const after of narrower) {
      const change = { id: after.id, before: environments.get(after.id) ?? null, after };
      environments.set(after.id, after);
      ledger.history.owe(subjectOf(after.id), [commit]);
      ledger.log.add({ ...environmentDecision(ledger, change, { outcome: 'applied', commit }, 'narrow'), drift });
    }
  });
}

export function takeAway(parts: Parts, grants: GrantsRead, inUse: Grant[], commit: string, drift?: string): void {
  withdraw(parts, withdrawals(grants.environments, [...parts.station.environments.all().values()]), commit, drift);
  narrow(parts, revocations(grants, inUse), commit, drift);
}

/** R6 may call on a commit's judges after later commits have replaced them. One that is broken matters only then. */
async function keepVerifiers({ station: { artifacts }, downloads }: Parts, tree: Tree, config: Config): Promise<void> {
  for (const verifier of config.verifiers.values()) {
    try {
      if (!artifacts.has(verifier.sha256))
        artifacts.put((await readArtifact({ tree, config, downloads }, verifier)).bytes);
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
      [one?.plugins.get(plugin), one?.grants.get(plugin), one?.environments.get(environmentIn(plugin) ?? '')].flatMap(
        (document) => (one && document ? [one.locate(document).file] : []),
      ),
    );
    return steps
      .filter(
        ({ files }, index) => index > 0 && paths.some((path) => files.get(path) !== steps[index - 1]?.files.get(path)),
      )
      .map(({ oid }) => oid);
  };
}

/** A broken station.yaml leaves the signers as they were. In the root there were none before, so one that names them holds everything. */
async function signersAfter({ ledger }: Parts, tree: Tree, { signers }: Loaded): Promise<Signer[] | null> {
  if (signers !== 'unreadable') return signers;
  if (ledger.trusted.get()) return ledger.signers.get() ?? null;
  const entry = await tree.entry('station.yaml');
  const bytes = entry?.kind === 'file' ? await tree.read(entry, LIMITS.document_bytes) : undefined;
  return bytes && /^[^#\n]*signers\W?\s*:/m.test(Buffer.from(bytes).toString()) ? [] : null;
}

export interface Standing {
  by: Signer['role'] | 'vouched' | 'review';
  replayed: boolean;
}

/** Trusts a commit, takes away what it takes away, and remembers what it changed: all three or none. */
export async function absorb(
  parts: Parts,
  { oid, time }: Commit,
  { by, replayed }: Standing,
  onTrusted: (loaded: Loaded) => void,
): Promise<void> {
  const { station, ledger, source, loader } = parts;
  const tree = source.tree(oid);
  const loaded = await loader.load(tree);
  const { config, grants } = loaded;
  if (config) await keepVerifiers(parts, tree, config);
  const blame = config && (await blameFor(parts, oid, config));
  const signers = await signersAfter(parts, tree, loaded);
  const inUse = grantsInUse(parts);
  station.store.transaction(() => {
    if (!replayed) takeAway(parts, grants, inUse, oid);
    if (config && blame) ledger.history.advance(oid, config, blame);
    if (by !== 'builder') ledger.withheld.clear();
    ledger.signers.set(signers);
    ledger.trusted.set(oid);
    // Anyone can write any date, so only an operator's is believed, and another's only as far as the past.
    const believed = by === 'operator' ? time : Math.min(time, Math.floor(Date.now() / 1000));
    if (by !== 'builder') ledger.trustedTime.set(Math.max(believed, ledger.trustedTime.get() ?? 0));
    ledger.vouched.clear();
  });
  onTrusted(loaded);
}
