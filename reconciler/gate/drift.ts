// Repairs the drift that a plan cannot see: routes and stored bytes. The gate repairs a generation or grant that drifted.
import { type Problem, problem } from '../../schemas/errors.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import type { Station } from '../../station/station.js';
import { bareDecision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import { findArtifact } from '../load/artifact.js';
import type { Source } from '../ports.js';
import type { Head } from './context.js';

function logRepair(station: Station, ledger: Ledger, { commit }: Head, plugin: string, drift: string): void {
  ledger.log.add({
    ...bareDecision({ plugin, action: 'repair', outcome: 'applied', commit }, station.registry.serving(plugin)),
    drift,
  });
}

export function repairRoutes(station: Station, ledger: Ledger, head: Head): void {
  station.store.transaction(() => {
    for (const plugin of station.registry.repairRoutes())
      logRepair(station, ledger, head, plugin, 'its routes differed from its manifest');
  });
}

/** Stores again each serving artifact whose bytes no longer match. Gives those for which git has no sound copy either. */
export async function repairArtifacts(
  station: Station,
  ledger: Ledger,
  head: Head,
  source: Source,
): Promise<Map<string, Problem>> {
  const { artifacts, registry, store } = station;
  const beyondRepair = new Map<string, Problem>();
  for (const [plugin, receipt] of registry.receipts()) {
    if (shouldYield()) await yieldToEventLoop();
    const manifest = artifacts.isIntact(receipt.sha256) ? undefined : registry.serving(plugin)?.manifest;
    if (!manifest) continue;
    // Head may have moved on to other bytes, but the receipt names a commit that had these.
    const copy = await findArtifact({ ...head, older: [source.tree(receipt.commit)] }, manifest).catch(() => undefined);
    if (!copy) {
      const message = `the stored bytes of ${plugin} are damaged, and git has no sound copy`;
      beyondRepair.set(plugin, problem('artifact_damaged', message, { hint: 'commit the artifact again' }));
      continue;
    }
    store.transaction(() => {
      artifacts.put(copy.bytes);
      logRepair(station, ledger, head, plugin, 'its stored bytes no longer matched their digest');
    });
  }
  return beyondRepair;
}
