// Git is the only coordinator, so all that is known of a station is its last report.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Clone } from '../../adapters/git/clone.js';
import { short } from '../../schemas/digest.js';
import { ERRORS, problem, problemOf, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { toldOn } from '../audit/branch.js';
import { isCode, type ToldStatus } from '../audit/shapes.js';

export interface Member {
  station: string;
  /** `unknown` when no valid report is there. */
  state: string;
  commit: string | null;
  config_root: string | null;
  reported_at: string | null;
  age_seconds: number | null;
  suspended: boolean;
  plugins: ToldStatus['plugins'];
  problems: ToldStatus['problems'];
}

export interface Fleet {
  stations: Member[];
  problems: Problem[];
}

async function memberOf(clone: Clone, station: string, ref: string | undefined): Promise<Member> {
  let status: ToldStatus | undefined;
  if (ref) for await ({ status } of toldOn(clone, ref)) break;
  return {
    station,
    state: status?.state ?? 'unknown',
    commit: status?.commit ?? null,
    config_root: status?.config_root ?? null,
    reported_at: status?.reported_at ?? null,
    age_seconds: status ? Math.round((Date.now() - Date.parse(status.reported_at)) / 1000) : null,
    suspended: Boolean(status?.suspended),
    plugins: status?.plugins ?? [],
    problems: status?.problems ?? [],
  };
}

/** With no names, every station that has a status branch. A failed fetch leaves what the clone already had. */
export async function readFleet(clone: Clone, names: string[], fetch_ms: number = LIMITS.git_idle_ms): Promise<Fleet> {
  const problems = await clone.fetch(fetch_ms).then(
    () => [],
    (error: unknown) => [problemOf(error)],
  );
  const refs = await clone.statusRefs();
  const stations = [];
  for (const name of names.length > 0 ? names : refs.keys()) stations.push(await memberOf(clone, name, refs.get(name)));
  return { stations, problems };
}

async function shortfall(clone: Clone, member: Member, wanted: string): Promise<Problem[]> {
  const { station, commit, state, suspended, plugins, problems } = member;
  if (!commit || !(await clone.descends(commit, wanted)))
    return [problem('fleet_behind', `${station} has not reported ${short(wanted)}`)];
  const refused = [
    ...problems.filter(({ code }) => !isCode(code) || ERRORS[code][0] !== 'wait').map(({ message }) => message),
    ...plugins.filter((one) => ['rejected', 'degraded'].includes(one.state)).map((one) => `${one.id} is ${one.state}`),
  ];
  if (refused.length > 0) return [problem('fleet_refused', `${station} at ${short(commit)}: ${refused[0]}`)];
  const waiting = problems.length > 0 || plugins.some((one) => one.state === 'waiting');
  return waiting
    ? [
        problem(
          'fleet_behind',
          `${station} is ${suspended ? 'suspended' : state} at ${short(commit)}, and has more to do`,
        ),
      ]
    : [];
}

/** Ends when every station has given its answer on `name` or a descendant, or when the time is up. */
export async function waitFor(clone: Clone, names: string[], name: string, timeout_ms: number): Promise<Fleet> {
  const deadline = Date.now() + timeout_ms;
  // A branch is resolved once, so that the goal does not move.
  let wanted: string | undefined;
  for (;;) {
    const { stations, problems } = await readFleet(
      clone,
      names,
      Math.max(deadline - Date.now(), 10 * LIMITS.fleet_poll_ms),
    );
    wanted ??= (await clone.commit(name)) ?? (await clone.commit(`origin/${name}`));
    if (!wanted && problems.length === 0)
      return {
        stations,
        problems: [problem('commit_unknown', `the repository has no commit ${name}`, { hint: 'push it first' })],
      };
    if (stations.length === 0) problems.push(problem('fleet_behind', 'no station has reported'));
    if (wanted) for (const member of stations) problems.push(...(await shortfall(clone, member, wanted)));
    if (problems.every(({ code }) => code === 'fleet_refused') || Date.now() >= deadline) return { stations, problems };
    await sleep(Math.min(LIMITS.fleet_poll_ms, Math.max(0, deadline - Date.now())));
  }
}
