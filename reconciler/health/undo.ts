// R13. A proposal whose new generation keeps failing its health probe on probation is rolled back, and stays so (R9).
// It needs neither git nor a pass, so it works when they do not.
import { hashOf } from '../../schemas/digest.js';
import type { Environment } from '../../schemas/documents.js';
import { problem, type Problem } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import type { Move, Registry } from '../../station/registry/registry.js';
import type { Station } from '../../station/station.js';
import { bareDecision, environmentDecision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Probation } from '../ledger/probations.js';
import { narrowGrant } from '../narrow/fields.js';
import { environmentSubject, pluginSubject } from '../plan/subject.js';
import { rollBackEnvironments } from './environments.js';

/** The old generation comes back with only what both its own grant and the current one give, so a rollback widens nothing. */
function moveBack({ plugin, before }: Probation, registry: Registry): Move {
  if (!before) return { plugin, undoes: true };
  const grant = narrowGrant(registry.currentGrant(plugin) ?? before.grant, [before.grant], before.manifest.runtime);
  return { plugin, to: { generation: before.generation, grant } };
}

/** An old generation cannot come back if another plugin has since taken one of its commands. Says which. */
export function obstacleTo(members: Probation[], registry: Registry): string | undefined {
  for (const command of members.flatMap(({ before }) => before?.manifest.commands ?? [])) {
    const owner = registry.owner(command);
    if (owner !== undefined && !members.some(({ plugin }) => plugin === owner))
      return `${owner} had taken the command ${command}`;
  }
  return undefined;
}

function switchBack(
  { registry, environments }: Station,
  ledger: Ledger,
  members: Probation[],
  newEnvironments: Map<string, Environment | null>,
  culprit: string,
  failure: Problem,
): void {
  const commit = ledger.trusted.get() ?? '';
  ledger.rollbacks++;
  const undone = new Map(members.map(({ plugin }) => [plugin, registry.serving(plugin)]));
  registry.switch(
    members.map((member) => moveBack(member, registry)),
    commit,
  );

  for (const [id, environment] of newEnvironments) {
    const change = { id, before: environments.get(id) ?? null, after: environment };
    // An environment that is left with no tools, as when a tool gate could not stay, is worth a line in the report.
    if (environment?.only?.length === 0)
      ledger.log.add(environmentDecision(change, { action: 'undo', outcome: 'applied', commit }, []));
    environments.set(id, environment);
    ledger.history.markUnapplied(
      environmentSubject(id),
      members.flatMap(({ commits }) => commits),
    );
  }
  for (const { plugin, proposal_hash, commits } of members) {
    const failed = undone.get(plugin);
    const found =
      plugin === culprit
        ? failure
        : problem('proposal_refused', `it lands only together with ${culprit}, which was refused`);
    if (failed && plugin === culprit) ledger.verdicts.rejectForHealth(failed, proposal_hash, failure);
    ledger.history.markUnapplied(pluginSubject(plugin), commits);
    ledger.probations.endForProposal(proposal_hash);
    const decision = bareDecision({ plugin, action: 'undo', outcome: 'rejected', commit }, failed);
    ledger.setCondition(
      { key: hashOf(['undone', proposal_hash]), state: 'rejected', problem: found, checks: [] },
      { ...decision, proposal_hash, after: registry.serving(plugin) ?? null, problem: found },
    );
  }
}

/** Gives whether a proposal was rolled back. `since` is when the first of the failed probes began. */
export async function undo(
  station: Station,
  ledger: Ledger,
  plugin: string,
  since: number,
  cause: string,
): Promise<boolean> {
  const { registry, leases, store, environments } = station;
  const membersNow = (): Probation[] => ledger.probations.undoneBy(plugin, since, registry);
  const members = membersNow();
  if (members.length === 0 || obstacleTo(members, registry)) return false;
  return leases.paused(
    members.filter(({ cold }) => cold).map((member) => member.plugin),
    async (drained) => {
      await drained;
      const moving = new Map(
        members.map(({ plugin: id, before }) => [
          id,
          before ? { ...before, description: registry.description(id, before.generation) } : undefined,
        ]),
      );
      const versions = (): string[] => [...environments.all().values()].map((one) => environments.version(one));
      const seen = versions();
      const newEnvironments = await rollBackEnvironments(station, members[0]?.environments ?? [], moving, plugin);
      // If a pass changed any of this meanwhile, the next failed probe tries again.
      if (!same([seen, members], [versions(), membersNow()]) || obstacleTo(members, registry)) return false;
      const retired = members.flatMap((member) => registry.serving(member.plugin)?.manifest ?? []);
      const failure = problem('health_failed', `rolled back on probation: ${cause}`);
      store.transaction(() => switchBack(station, ledger, members, newEnvironments, plugin, failure));
      for (const manifest of retired) leases.retire(manifest);
      return true;
    },
  );
}
