// R4. Taking away never waits. What a trusted commit removes from a grant or an environment goes at once, in the
// transaction that trusts the commit, with no judge, no download and no regard for a pause.
import type { Environment, Grant } from '../../schemas/documents.js';
import type { Station } from '../../station/station.js';
import { bareDecision, environmentDecision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import type { GrantsRead } from '../load/config.js';
import { secretFilesIn } from '../load/secret-files.js';
import { environmentSubject, pluginSubject } from '../plan/subject.js';
import { narrowEnvironments } from './environments.js';
import { narrowGrants } from './grants.js';
import { environmentAfter, grantAfter, narrowingsOf } from './held.js';
import { narrowUiAccess, uiNarrowing } from './ui-access.js';

interface NarrowingDeps {
  station: Station;
  ledger: Ledger;
}

/** Narrowing reaches plugins that serve, that still have calls in flight, and that a rollback could bring back. */
export function grantsInUse({ station: { registry, leases }, ledger }: NarrowingDeps, among?: Set<string>): Grant[] {
  return registry.grantsInUse(
    [...leases.all().map(({ manifest }) => manifest.id), ...ledger.probations.plugins()],
    among,
  );
}

function store(
  { station, ledger }: NarrowingDeps,
  grants: Grant[],
  environments: Environment[],
  commit: string,
  drift?: string,
): void {
  const { registry } = station;
  const what = { action: 'narrow', outcome: 'applied', commit } as const;
  station.store.transaction(() => {
    for (const after of environments) {
      const change = { id: after.id, before: station.environments.get(after.id) ?? null, after };
      station.environments.set(after.id, after);
      ledger.history.markUnapplied(environmentSubject(after.id), [commit]);
      ledger.log.add({ ...environmentDecision(change, what, [commit]), drift });
    }
    for (const grant of grants) {
      const { plugin } = grant;
      const before = registry.serving(plugin);
      registry.revise(grant, commit);
      ledger.history.markUnapplied(pluginSubject(plugin), [commit]);
      if (!before) continue;
      const decision = bareDecision({ plugin, ...what }, before, registry.serving(plugin));
      ledger.log.add({ ...decision, plan: { ...decision.plan, commits: [commit], grant }, drift });
    }
  });
  station.leases.recheck();
}

/**
 * Narrows the station to what `commit` gives. `drift` says that the commit was applied before, so any difference is the
 * database's. A caller in a transaction reads `inUse` before it, where that is far cheaper.
 */
export function narrowAuthority(
  deps: NarrowingDeps,
  given: GrantsRead,
  commit: string,
  { inUse = grantsInUse(deps), drift }: { inUse?: Grant[]; drift?: string } = {},
): void {
  const { registry, environments } = deps.station;
  deps.station.secretFiles.add(secretFilesIn(given));
  narrowUiAccess(deps.ledger, uiNarrowing(deps.ledger, undefined, given));
  const narrower = narrowEnvironments(given, [...environments.all().values()]);
  store(deps, narrowGrants(given, inUse, registry), narrower, commit, drift);
}

/**
 * Applies what an operator's `commit` behind a hold removes. The ledger keeps that until an operator's commit is trusted
 * again, so that neither a plan nor a force-push gives it back.
 */
export function narrowBehindHold(deps: NarrowingDeps, parent: GrantsRead, given: GrantsRead, commit: string): void {
  const { station, ledger } = deps;
  const inUse = grantsInUse(deps);
  const serving = [...station.environments.all().values()];
  const narrowings = narrowingsOf(parent, given, { grants: inUse, environments: serving }, station.registry);
  const changed = <Item>(items: Item[], narrow: (item: Item) => Item): Item[] =>
    items.map(narrow).filter((item, index) => item !== items[index]);
  station.store.transaction(() => {
    station.secretFiles.add(secretFilesIn(given));
    const ui = uiNarrowing(ledger, parent, given);
    ledger.withheld.set({ ...ledger.withheld.get(), [commit]: { ...narrowings, ui } });
    narrowUiAccess(ledger, ui);
    const grants = changed(inUse, (grant) => grantAfter(grant, [narrowings], station.registry));
    const environments = changed(serving, (one) => environmentAfter(one, [narrowings]));
    store(deps, grants, environments, commit);
  });
}
