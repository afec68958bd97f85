// Repairs the drift that a plan cannot see: routes and stored bytes. The gate repairs a generation or grant that drifted.
import { routedCommands } from '../../schemas/documents.js';
import { isStorageFault, type Problem, problem, problemOf } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import type { Station } from '../../station/station.js';
import { bareDecision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import { findArtifact } from '../load/artifact.js';
import { type Candidate, isCandidate } from '../plan/changes.js';
import type { Batch } from '../plan/plan.js';
import { parseSubject } from '../plan/subject.js';
import type { Source } from '../ports.js';
import type { Head } from './context.js';

export class DriftChecks {
  /** Only the owner should write, so a write by any other connection calls for a check. */
  #others_version: number;

  constructor(private readonly deps: { station: Station; ledger: Ledger; source: Source }) {
    this.#others_version = deps.station.store.othersVersion();
  }

  /** These checks visit every plugin, so a pass that has a new head to apply makes them only now and then. */
  isDue(head: string | undefined): boolean {
    const { station, ledger } = this.deps;
    return (
      head === ledger.lastPass.get()?.commit || this.#others_version !== station.store.othersVersion() || this.#isOld()
    );
  }

  #isOld(): boolean {
    return Math.abs(Date.now() - (this.deps.ledger.driftChecked.get() ?? 0)) >= LIMITS.drift_check_ms;
  }

  #noteChecked(): void {
    this.#others_version = this.deps.station.store.othersVersion();
    try {
      if (this.#isOld()) this.deps.ledger.driftChecked.set(Date.now());
    } catch (error) {
      // A full disk must not fail a pass that has nothing else to write.
      if (!isStorageFault(problemOf(error))) throw error;
    }
  }

  /** Unless `whole` is set, only for a plan in which a plugin takes a command, since a lost route would make that look free. */
  repairRoutes(head: Head, batches: Batch[], whole: boolean): void {
    const { store, registry } = this.deps.station;
    const takesCommand = ({ plugin, manifest }: Candidate): boolean =>
      routedCommands(manifest).some((command) => registry.owner(command) !== plugin);
    if (!whole && !batches.some(({ changes }) => changes.filter(isCandidate).some(takesCommand))) return;
    store.transaction(() => {
      for (const plugin of registry.repairRoutes()) this.#log(head, plugin, 'its routes differed from its manifest');
    });
  }

  /**
   * Stores again each serving artifact whose bytes no longer match. Gives those for which git has no sound copy either. Unless
   * `whole` is set, it looks only at the plugins that are not ready, so that what an earlier check found still stands.
   */
  async repairArtifacts(head: Head, whole: boolean): Promise<Map<string, Problem>> {
    const { station, ledger, source } = this.deps;
    const { artifacts, registry, store } = station;
    const notReady = [...ledger.conditions.all().keys()].map(parseSubject).filter(({ kind }) => kind === 'plugin');
    const beyondRepair = new Map<string, Problem>();
    for (const [plugin, receipt] of registry.receipts(whole ? undefined : notReady.map(({ id }) => id))) {
      if (shouldYield()) await yieldToEventLoop();
      const manifest = artifacts.isIntact(receipt.sha256) ? undefined : registry.serving(plugin)?.manifest;
      if (!manifest) continue;
      // Head may have moved on to other bytes, but the receipt names a commit that had these.
      const copy = await findArtifact({ ...head, older: [source.tree(receipt.commit)] }, manifest).catch(
        () => undefined,
      );
      if (!copy) {
        const message = `the stored bytes of ${plugin} are damaged, and git has no sound copy`;
        beyondRepair.set(plugin, problem('artifact_damaged', message, { hint: 'commit the artifact again' }));
        continue;
      }
      store.transaction(() => {
        artifacts.put(copy.bytes);
        this.#log(head, plugin, 'its stored bytes no longer matched their digest');
      });
    }
    if (whole) this.#noteChecked();
    return beyondRepair;
  }

  #log({ commit }: Head, plugin: string, drift: string): void {
    const { station, ledger } = this.deps;
    const decision = bareDecision(
      { plugin, action: 'repair', outcome: 'applied', commit },
      station.registry.serving(plugin),
    );
    ledger.log.add({ ...decision, drift });
  }
}
