// A proposal whose new generation keeps failing its health probe on probation is rolled back, and stays so (R9).
// It needs neither git nor a pass, so it works when they do not.
import { hashOf } from '../../schemas/digest.js';
import { problem, type Problem } from '../../schemas/errors.js';
import type { Move, Registry } from '../../station/registry/registry.js';
import type { Station } from '../../station/station.js';
import { bareDecision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Probation } from '../ledger/probations.js';
import { narrowedEnvironment, subjectOf } from '../plan/environments.js';
import { narrowed } from '../plan/revocations.js';

/** The old grant comes back less whatever has been taken away since (R4). */
function moveBack({ plugin, before }: Probation, registry: Registry): Move {
  if (!before) return { plugin };
  const now = registry.currentGrant(plugin) ?? before.grant;
  return {
    plugin,
    to: { generation: before.generation, grant: narrowed(before.grant, [now], now.service_documents ?? []) },
  };
}

/** An old generation cannot come back if another plugin has since taken one of its commands. */
function isBlocked(members: Probation[], registry: Registry): boolean {
  const owners = members.flatMap(
    ({ before }) => before?.manifest.commands.flatMap((command) => registry.owner(command) ?? []) ?? [],
  );
  return owners.some((owner) => !members.some(({ plugin }) => plugin === owner));
}

function switchBack(
  { registry, environments }: Station,
  ledger: Ledger,
  members: Probation[],
  culprit: string,
  failure: Problem,
): void {
  const commit = ledger.trusted.get() ?? '';
  const undone = new Map(members.map(({ plugin }) => [plugin, registry.serving(plugin)]));
  registry.switch(
    members.map((member) => moveBack(member, registry)),
    commit,
  );

  for (const { id, before } of members[0]?.environments ?? []) {
    const now = environments.get(id);
    environments.set(id, before && narrowedEnvironment(before, now ? [now] : []));
    ledger.history.owe(
      subjectOf(id),
      members.flatMap(({ commits }) => commits),
    );
  }
  for (const { plugin, proposal_hash, commits, earlier } of members) {
    const failed = undone.get(plugin);
    const found =
      plugin === culprit
        ? failure
        : problem('proposal_refused', `it lands only together with ${culprit}, which was refused`);
    if (failed && plugin === culprit) ledger.verdicts.condemn(failed, proposal_hash, failure);
    ledger.history.owe(plugin, commits);
    ledger.probations.end(plugin);
    if (earlier) ledger.probations.begin(earlier);
    const decision = bareDecision({ plugin, action: 'undo', outcome: 'rejected', commit }, failed);
    ledger.holdUp(
      { key: hashOf(['undone', proposal_hash]), state: 'rejected', problem: found, checks: [] },
      { ...decision, proposal_hash, after: registry.serving(plugin) ?? null, problem: found },
    );
  }
}

/** Whether there was a proposal to undo. `since` is when the run of failures began. */
export async function undo(
  station: Station,
  ledger: Ledger,
  plugin: string,
  since: number,
  cause: string,
): Promise<boolean> {
  const { registry, leases, store } = station;
  const failing = registry.serving(plugin);
  const cold = ledger.probations.undoneBy(plugin, since).filter((member) => member.cold);
  return leases.paused(
    cold.map((member) => member.plugin),
    async (drained) => {
      await drained;
      const members = ledger.probations.undoneBy(plugin, since);
      if (
        registry.serving(plugin)?.generation !== failing?.generation ||
        members.length === 0 ||
        isBlocked(members, registry)
      )
        return false;
      const retired = members.flatMap((member) => registry.serving(member.plugin)?.manifest ?? []);
      const failure = problem('health_failed', `rolled back on probation: ${cause}`);
      store.transaction(() => switchBack(station, ledger, members, plugin, failure));
      for (const manifest of retired) leases.retire(manifest);
      return true;
    },
  );
}
