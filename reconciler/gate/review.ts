// Brings the ledger up to date on the plugins that have no proposal.
import { isAddress } from '../../schemas/address.js';
import { hashOf } from '../../schemas/digest.js';
import type { Manifest, Verifier } from '../../schemas/documents.js';
import { StationError, type Problem } from '../../schemas/errors.js';
import type { Station } from '../../station/station.js';
import { bareDecision, type Decision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import { addressProblem, readArtifact } from '../load/artifact.js';
import { judgesOf, seats } from '../plan/judges.js';
import { disabledProblem } from '../report/status.js';
import type { Head } from './intake.js';
import { isPaused } from './pause.js';

/** What is wrong with the file that a document pins. One that is merely gone is no fault: the station has its bytes. */
async function strayFile(head: Head, pinned: Manifest | Verifier): Promise<Problem | undefined> {
  if (isAddress(pinned.artifact)) return addressProblem(head.config, pinned);
  try {
    await readArtifact(head, pinned);
    return undefined;
  } catch (error) {
    if (!(error instanceof StationError && error.problem.file)) throw error;
    return error.code === 'artifact_missing' ? undefined : error.problem;
  }
}

/** Someone who commits new bytes for a plugin or its verifier, and forgets the pin, must hear that they do not run. */
async function strayPins({ registry }: Station, head: Head, skip: Set<string>): Promise<Map<string, Problem>> {
  const { tree, config } = head;
  const verifiers = new Map<Verifier, Problem>();
  for (const verifier of config.verifiers.values()) {
    const found = await strayFile(head, verifier);
    if (found) verifiers.set(verifier, found);
  }
  const strays = new Map<string, Problem>();
  for (const [plugin, receipt] of registry.receipts()) {
    const manifest = config.plugins.get(plugin);
    if (!manifest || skip.has(plugin)) continue;
    const own =
      receipt.blob && (await tree.entry(manifest.artifact))?.id === receipt.blob
        ? undefined
        : await strayFile(head, manifest);
    const seated = verifiers.size > 0 ? seats(judgesOf(config, plugin), manifest) : [];
    const found = own ?? seated.map(({ verifier }) => verifiers.get(verifier)).find(Boolean);
    if (found) strays.set(plugin, found);
  }
  return strays;
}

/** `refused` are the plugins whose proposals did not land in this pass. The gate has said all there is on those. */
export async function reviewTheRest(
  station: Station,
  ledger: Ledger,
  head: Head,
  refused: Set<string>,
  damaged: Map<string, Problem>,
): Promise<void> {
  const { config, commit } = head;
  const disabled = [...config.plugins.keys()].filter((plugin) => config.grants.get(plugin)?.disabled);
  const unsettled = new Set([...refused, ...disabled]);
  const strays = await strayPins(station, head, unsettled);
  for (const [plugin, found] of damaged) if (!unsettled.has(plugin)) strays.set(plugin, found);
  const revoked = station.registry.revocations.all();
  const review = (plugin: string, outcome: Decision['outcome']): Decision =>
    bareDecision({ plugin, action: 'recheck', outcome, commit }, station.registry.serving(plugin));

  station.store.transaction(() => {
    // A newer commit may have been trusted meanwhile, and what it asks for is not settled.
    if (ledger.trusted.get() !== commit) return;
    if (!isPaused(config, ledger))
      station.registry.setGuests(
        [...config.grants.values()].filter(
          ({ plugin }) => !config.plugins.has(plugin) && !station.registry.serving(plugin),
        ),
        commit,
      );
    for (const plugin of ledger.history.pluginsWithUnapplied())
      if (!unsettled.has(plugin) && !revoked.has(plugin)) ledger.history.applied(plugin);
    for (const plugin of ledger.holdups.all().keys()) {
      if (unsettled.has(plugin) || strays.has(plugin)) continue;
      ledger.holdups.clear(plugin);
      ledger.log.add(review(plugin, 'withdrawn'));
    }
    for (const plugin of disabled) {
      ledger.holdups.set(plugin, { key: 'disabled', state: 'revoked', problem: disabledProblem(plugin), checks: [] });
    }
    for (const [plugin, problem] of strays) {
      ledger.holdUp(
        { key: hashOf(problem), state: 'degraded', problem, checks: [] },
        { ...review(plugin, 'degraded'), problem },
      );
    }
  });
}
