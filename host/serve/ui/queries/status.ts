// The overview, and the list of plugins.
import { disabledProblem } from '../../../../reconciler/ledger/conditions.js';
import { briefChecks } from '../../../../reconciler/report/evidence.js';
import { isFetchProblem, notReady, shownState } from '../../../../reconciler/report/readiness.js';
import type { EnvironmentStatus, PluginStatus } from '../../../../reconciler/report/status.js';
import { same } from '../../../../schemas/json.js';
import { LIMITS } from '../../../../schemas/limits.js';
import type { Home } from '../../../home/home.js';
import { type HomeStatus, statusOf } from '../../../home/status.js';

/** `version` changes whenever the station does. */
export interface AtVersion {
  version: number;
}

export interface Overview extends Omit<HomeStatus, 'plugins' | 'environments' | 'fault'> {
  environments: (EnvironmentStatus & { shown_state: string })[];
  calls_fail: boolean;
  fetch_fails: boolean;
  plugin_count: number;
  ready_count: number;
  /** The first of those that are not ready, and how many there are. */
  not_ready: (PluginStatus | EnvironmentStatus)[];
  not_ready_count: number;
}

const WORST_FIRST = ['degraded', 'rejected', 'waiting', 'revoked', 'ready'];
const bySeverity = (a: { state: string }, b: { state: string }): number =>
  WORST_FIRST.indexOf(a.state) - WORST_FIRST.indexOf(b.state);

const brief = (plugin: PluginStatus): PluginStatus => ({ ...plugin, checks: briefChecks(plugin.checks) });

let latest: (AtVersion & { status: HomeStatus }) | undefined;

/** A status lists every plugin, so it is read once for each version. */
export function statusAt(home: Home, { version }: AtVersion): HomeStatus {
  if (latest?.version !== version) latest = { version, status: statusOf(home) };
  return latest.status;
}

export function overview(home: Home, at: AtVersion): Overview {
  const status = statusAt(home, at);
  const { plugins: all, fault, ...rest } = status;
  const isHeldBack = ({ problem }: Pick<PluginStatus, 'problem'>): number =>
    Number(problem?.code === 'proposal_refused');
  // A plugin that git disables is as it should be.
  const open = notReady(status)
    .filter(({ id, problem }) => !same(problem, disabledProblem(id)))
    .sort((a, b) => bySeverity(a, b) || isHeldBack(a) - isHeldBack(b));
  return {
    ...rest,
    environments: status.environments.map((one) => ({ ...one, shown_state: shownState(one) })),
    calls_fail: fault !== undefined,
    fetch_fails: status.problems.some(isFetchProblem),
    plugin_count: all.length,
    ready_count: all.filter(({ state }) => state === 'ready').length,
    not_ready: open.slice(0, LIMITS.ui_rows).map((one) => ('checks' in one ? brief(one) : one)),
    not_ready_count: open.length,
  };
}

/** Those that are not ready come first. */
export function plugins(
  home: Home,
  { search, only_not_ready, offset, ...at }: AtVersion & { search: string; only_not_ready: boolean; offset: number },
): { rows: PluginStatus[]; total: number; page_size: number } {
  const word = search.trim().toLowerCase();
  const found = statusAt(home, at)
    .plugins.filter(({ state }) => !only_not_ready || state !== 'ready')
    .filter(({ id, commands }) => [id, ...commands].some((name) => name.toLowerCase().includes(word)))
    .sort(bySeverity);
  return {
    rows: found.slice(offset, offset + LIMITS.ui_rows).map(brief),
    total: found.length,
    page_size: LIMITS.ui_rows,
  };
}
