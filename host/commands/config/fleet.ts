import { existsSync } from 'node:fs';
import { Clone, withScratchClone } from '../../../adapters/git/clone.js';
import { readyCount } from '../../../reconciler/report/readiness.js';
import { short } from '../../../schemas/digest.js';
import { problem, StationError } from '../../../schemas/errors.js';
import { type FleetStation, readFleet, waitFor } from '../../repo/fleet/fleet.js';
import type { CommonOptions } from '../command.js';
import { finishWith, print, table } from '../output.js';

interface FleetOptions extends CommonOptions {
  station?: string[];
  wait?: string;
  timeout: string;
}

const UNITS = { d: 86_400, h: 3600, m: 60, s: 1 };

function ageText(seconds: number): string {
  if (seconds < -UNITS.m) return 'in the future';
  const [unit, size] = Object.entries(UNITS).find(([, length]) => seconds >= length) ?? ['s', 1];
  return `${Math.max(0, Math.floor(seconds / size))}${unit} ago`;
}

function millisecondsOf(text: string): number {
  const [, number, unit] = /^(\d+(?:\.\d+)?)([smh])?$/.exec(text) ?? [];
  if (!number) throw new StationError('usage', `--timeout needs a time such as 90s or 5m, not ${text}`);
  return Math.round(Number(number) * UNITS[unit === 'm' || unit === 'h' ? unit : 's'] * 1000);
}

function row(member: FleetStation): string[] {
  const { station, state, suspended, commit, config_root, plugins, environments, age_seconds } = member;
  const total = plugins.length + environments.length;
  const ready = `${readyCount([...plugins, ...environments])}/${total}`;
  const age = age_seconds === null ? 'never' : ageText(age_seconds);
  return [station, suspended ? `${state}, suspended` : state, short(commit ?? '-'), config_root ?? '-', ready, age];
}

export async function run(where = '.', options: FleetOptions): Promise<void> {
  const { station: names = [], wait } = options;
  const timeout_ms = millisecondsOf(options.timeout);
  const read = (clone: Clone): ReturnType<typeof readFleet> =>
    wait === undefined ? readFleet(clone, names) : waitFor(clone, names, wait, timeout_ms);
  const isUrl = where.includes(':') && !existsSync(where);
  const { stations, problems } = await (isUrl ? withScratchClone(where, read) : new Clone(where).use(read));
  const hint = 'run `station follow` and `station reconcile` on one';
  if (stations.length + problems.length === 0)
    problems.push(problem('status_absent', 'no station has reported', { hint }));
  const header = ['STATION', 'STATE', 'COMMIT', 'ROOT', 'READY', 'REPORTED'];
  print(options, { stations, problems }, () => (stations.length > 0 ? table([header, ...stations.map(row)]) : []));
  finishWith(problems);
}
