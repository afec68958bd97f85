// What a builder learns from: the station's rejections and rollbacks, and the verdicts on what it froze.
import type { Condition } from '../../reconciler/ledger/conditions.js';
import { Verdicts } from '../../reconciler/ledger/verdicts.js';
import type { GateResult } from '../../reconciler/review/verify-prediction.js';
import { failedChecksOf } from '../../reconciler/verify/report.js';
import type { Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Setting } from '../../station/store/setting.js';
import type { Store } from '../../station/store/store.js';

interface BuilderReport {
  problem: Problem | null;
  failed_checks: Condition['checks'];
}

interface FrozenReport extends BuilderReport {
  version: string;
  branch: string;
  commit: string;
  verdict: GateResult['verdict'];
}

function frozen(store: Store, plugin: string): Setting<FrozenReport[]> {
  return new Setting(store, `frozen/${plugin}`);
}

export function noteFrozen(store: Store, plugin: string, proposal: FrozenReport): void {
  const kept = frozen(store, plugin);
  kept.set([proposal, ...(kept.get() ?? [])].slice(0, LIMITS.builder_entries));
}

/** Each kind comes newest first. */
export function reportsOn(
  store: Store,
  plugin: string,
): { reports: ({ from: 'proposal' | 'station' } & BuilderReport)[] } {
  const refusals = new Verdicts(store).latestAgainst(plugin, LIMITS.builder_entries);
  const proposals = (frozen(store, plugin).get() ?? []).filter(({ problem }) => problem);
  return {
    reports: [
      ...proposals.map((proposal) => ({ from: 'proposal' as const, ...proposal })),
      ...refusals.map(({ proposal_hash, problem, reports }) => ({
        from: 'station' as const,
        proposal_hash,
        problem,
        failed_checks: failedChecksOf(reports),
      })),
    ],
  };
}
