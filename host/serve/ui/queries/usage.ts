// What one plugin has used in its latest calls.
import { groupBy } from '../../../../schemas/group.js';
import { LIMITS } from '../../../../schemas/limits.js';
import { type EffectRecord, wasRefused } from '../../../../station/invoke/effects.js';
import type { Store } from '../../../../station/store/store.js';
import { serviceUseOf } from '../../../home/usage.js';

export interface PluginUsage {
  /** When the first of the calls that were looked at began. */
  since: string | null;
  commands: { name: string; calls: number; failed: number; last: string }[];
  /** The most frequent first. Effects on files are counted by their kind, and others by where they went. */
  effects: { kind: string; target: string | null; refused: boolean; times: number }[];
}

/** Each half reads the index in the order of the rows. */
const LATEST_CALLS = `SELECT rowid FROM invocations WHERE plugin = ? AND (parent IS NULL) = 0
  UNION ALL SELECT rowid FROM invocations WHERE plugin = ? AND (parent IS NULL) = 1 ORDER BY 1 DESC LIMIT ?`;

export function usageOf(store: Store, id: string): PluginUsage {
  const latest = [id, id, LIMITS.ui_usage_calls];
  const commands = store.rows<PluginUsage['commands'][number] & { first: string }>(
    `SELECT command AS name, count(*) AS calls, sum(state IN ('failed', 'interrupted')) AS failed, min(started_at) AS first,
        max(started_at) AS last FROM invocations WHERE rowid IN (${LATEST_CALLS}) AND state NOT IN ('blocked', 'answered') GROUP BY command`,
    ...latest,
  );
  const effects = store.rows<Pick<EffectRecord, 'kind' | 'outcome'> & { call: string | null; times: number }>(
    `SELECT kind, iif(kind = 'call', target, NULL) AS call, outcome, count(*) AS times
        FROM invocations CROSS JOIN effects ON invocation = id WHERE invocations.rowid IN (${LATEST_CALLS}) GROUP BY 1, 2, 3`,
    ...latest,
  );
  const uses = effects.map(({ kind, call, outcome, times }) => {
    const { service, method, host } = call === null ? {} : serviceUseOf(call);
    return {
      kind,
      target: [service, method, host].filter(Boolean).join(' ') || null,
      refused: wasRefused(outcome),
      times,
    };
  });
  const merged = [...groupBy(uses, ({ kind, target, refused }) => `${kind} ${refused} ${target}`).values()].flatMap(
    ([first, ...rest]) => (first ? { ...first, times: rest.reduce((sum, { times }) => sum + times, first.times) } : []),
  );
  return {
    since: commands.map(({ first }) => first).sort()[0] ?? null,
    commands,
    effects: merged.sort((a, b) => b.times - a.times).slice(0, LIMITS.ui_rows),
  };
}
