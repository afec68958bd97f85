// Brings the ledger up to date on the plugins that have no proposal.
import { hashOf } from '../../schemas/digest.js';
import { StationError, type Problem } from '../../schemas/errors.js';
import type { Station } from '../../station/station.js';
import type { Ledger } from '../ledger/ledger.js';
import { readArtifact } from '../load/artifact.js';
import { disabledProblem } from '../report/status.js';
import type { Head } from './intake.js';

/**
 * A plugin serves from stored bytes, whatever happens to its file. But someone who commits new bytes and
 * forgets the pin must hear that they do not run.
 */
async function strayArtifacts(
  { registry }: Station,
  { tree, config }: Head,
  skip: Set<string>,
): Promise<Map<string, Problem>> {
  const strays = new Map<string, Problem>();
  for (const [plugin, receipt] of registry.receipts()) {
    const manifest = config.plugins.get(plugin);
    if (!manifest || skip.has(plugin) || (await tree.entry(manifest.artifact))?.id === receipt.blob) continue;
    try {
      await readArtifact(tree, config, manifest);
    } catch (error) {
      if (!(error instanceof StationError && error.problem.file)) throw error;
      if (error.code !== 'artifact_missing') strays.set(plugin, error.problem);
    }
  }
  return strays;
}

/** `refused` are the plugins whose proposals did not land in this pass. The gate has said all there is on those. */
export async function reviewTheRest(station: Station, ledger: Ledger, head: Head, refused: Set<string>): Promise<void> {
  const { config, commit } = head;
  const disabled = [...config.plugins.keys()].filter((plugin) => config.grants.get(plugin)?.disabled);
  const unsettled = new Set([...refused, ...disabled]);
  const strays = await strayArtifacts(station, head, unsettled);

  station.store.transaction(() => {
    for (const plugin of ledger.history.pluginsWithUnapplied())
      if (!unsettled.has(plugin)) ledger.history.applied(plugin);
    for (const plugin of ledger.holdups.all().keys())
      if (!unsettled.has(plugin) && !strays.has(plugin)) ledger.holdups.clear(plugin);
    for (const plugin of disabled)
      ledger.holdups.set(plugin, { key: 'disabled', state: 'revoked', problem: disabledProblem(plugin), checks: [] });
    for (const [plugin, problem] of strays) {
      const serving = station.registry.serving(plugin) ?? null;
      const plan = { commits: [], manifest: null, grant: null, judges: [] };
      ledger.holdUp(
        { key: hashOf(problem), state: 'degraded', problem, checks: [] },
        {
          plugin,
          action: 'recheck',
          outcome: 'degraded',
          commit,
          proposal_hash: null,
          plan,
          receipt: null,
          reports: [],
          before: serving,
          after: serving,
          problem,
        },
      );
    }
  });
}
