// Git is the only coordinator, so all that is known of a station is its last report.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clone } from '../../../adapters/git/clone.js';
import { isRefusal, notReady, readinessOf } from '../../../reconciler/report/readiness.js';
import { short } from '../../../schemas/digest.js';
import { problem, type Problem, problemOf } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { latestReport } from '../status-branch/read.js';
import type { ReportedStatus } from '../status-branch/shapes.js';

export interface FleetStation extends Pick<ReportedStatus, 'plugins' | 'environments' | 'problems'> {
  station: string;
  /** `unknown` when no valid report is there. */
  state: string;
  commit: string | null;
  config_root: string | null;
  /** All that the station reads, if that is not the whole repo. It reports no commit that changes none of these. */
  config_paths: string[] | null;
  reported_at: string | null;
  age_seconds: number | null;
  suspended: boolean;
}

interface Fleet {
  stations: FleetStation[];
  problems: Problem[];
}

export function memberOf(station: string, status: ReportedStatus | undefined): FleetStation {
  return {
    station,
    state: status?.state ?? 'unknown',
    commit: status?.commit ?? null,
    config_root: status?.config_root ?? null,
    config_paths: status?.config_paths ?? null,
    reported_at: status?.reported_at ?? null,
    age_seconds: status ? Math.round((Date.now() - Date.parse(status.reported_at)) / 1000) : null,
    suspended: Boolean(status?.suspended),
    plugins: status?.plugins ?? [],
    environments: status?.environments ?? [],
    problems: status?.problems ?? [],
  };
}

/** With no names, every station that has a status branch. A failed fetch leaves what the clone already had. */
export async function readFleet(clone: Clone, names: string[], fetch_ms: number = LIMITS.git_idle_ms): Promise<Fleet> {
  const problems: Problem[] = [];
  await clone.fetch(fetch_ms).catch((error: unknown) => problems.push(problemOf(error)));
  const refs = await clone.statusRefs();
  const stations = [];
  for (const name of names.length > 0 ? names : refs.keys())
    stations.push(memberOf(name, (await latestReport(clone, refs.get(name)))?.status));
  return { stations, problems };
}

async function hasReached(clone: Clone, member: FleetStation, commit: string, wanted: string): Promise<boolean> {
  if (await clone.descends(commit, wanted)) return true;
  // A stalled station may be held at its commit, and then a later one can release it.
  const paths = member.state === 'stalled' ? null : member.config_paths;
  return paths !== null && !(await clone.changes(paths, commit, wanted));
}

async function problemsReaching(clone: Clone, member: FleetStation, wanted: string): Promise<Problem[]> {
  const { station, commit, state, suspended, problems } = member;
  if (!commit || !(await hasReached(clone, member, commit, wanted)))
    return [problem('fleet_behind', `${station} has not reported ${short(wanted)}`)];
  const refused = notReady(member).find(isRefusal);
  const refusal = problems.find(isRefusal)?.message ?? (refused && `${refused.name} is ${refused.state}`);
  if (refusal !== undefined) return [problem('fleet_refused', `${station} at ${short(commit)}: ${refusal}`)];
  if (readinessOf(member) === 'ready') return [];
  return [
    problem('fleet_behind', `${station} is ${suspended ? 'suspended' : state} at ${short(commit)}, and has more to do`),
  ];
}

/** Returns when every station has applied or refused the commit `name` or a descendant, or at the timeout. */
export async function waitFor(clone: Clone, names: string[], name: string, timeout_ms: number): Promise<Fleet> {
  const deadline = performance.now() + timeout_ms;
  // A branch is resolved once, so that the goal does not move.
  let wanted: string | undefined;
  for (;;) {
    const fetch_ms = Math.max(Math.ceil(deadline - performance.now()), 10 * LIMITS.fleet_poll_ms);
    const { stations, problems } = await readFleet(clone, names, fetch_ms);
    wanted ??= (await clone.resolve(name)) ?? (await clone.resolve(`origin/${name}`));
    if (!wanted && problems.length === 0) {
      const hint =
        'push it first; with --status-url, wait in a clone of the config repo that has that repo as a remote';
      problems.push(problem('commit_unknown', `the repository has no commit ${name}`, { hint }));
      return { stations, problems };
    }
    if (stations.length === 0) problems.push(problem('fleet_behind', 'no station has reported'));
    if (wanted) for (const member of stations) problems.push(...(await problemsReaching(clone, member, wanted)));
    if (problems.every(({ code }) => code === 'fleet_refused') || performance.now() >= deadline)
      return { stations, problems };
    await sleep(Math.min(LIMITS.fleet_poll_ms, Math.max(0, deadline - performance.now())));
  }
}
