import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Clone, withScratchClone } from '../../../adapters/git/clone.js';
import { short } from '../../../schemas/digest.js';
import { problem, problemOf, StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { plain } from '../../../schemas/text.js';
import { promote } from '../../repo/authoring/promote.js';
import { type FleetStation, readFleet, waitFor } from '../../repo/fleet/fleet.js';
import { runsOf } from '../../repo/fleet/served-history.js';
import { exitCodeOf, print, printProblems, progress, table } from '../output.js';

export interface FleetOptions {
  json?: boolean;
  station?: string[];
  wait?: string;
  timeout: string;
}

export interface PromoteOptions {
  json?: boolean;
  dir: string;
  from: string;
  to: string;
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

function row({ station, state, suspended, commit, config_root, plugins, age_seconds }: FleetStation): string[] {
  const ready = `${plugins.filter((plugin) => plugin.state === 'ready').length}/${plugins.length}`;
  const age = age_seconds === null ? 'never' : ageText(age_seconds);
  return [station, suspended ? `${state}, suspended` : state, short(commit ?? '-'), config_root ?? '-', ready, age];
}

export async function runFleet(where: string, options: FleetOptions): Promise<void> {
  const { station: names = [], wait } = options;
  const timeout_ms = millisecondsOf(options.timeout);
  const read = (clone: Clone): ReturnType<typeof readFleet> =>
    wait === undefined ? readFleet(clone, names) : waitFor(clone, names, wait, timeout_ms);
  const isUrl = where.includes(':') && !existsSync(where);
  const { stations, problems } = await (isUrl ? withScratchClone(where, read) : new Clone(where).use(read));
  if (stations.length + problems.length === 0)
    problems.push(
      problem('status_absent', 'no station has reported', {
        hint: 'run `station follow` and `station reconcile` on one',
      }),
    );
  const header = ['STATION', 'STATE', 'COMMIT', 'ROOT', 'READY', 'REPORTED'];
  print(options, { stations, problems }, () => (stations.length > 0 ? table([header, ...stations.map(row)]) : []));
  printProblems(problems);
  process.exitCode = exitCodeOf(problems);
}

export async function runPromote(id: string, options: PromoteOptions): Promise<void> {
  const { from, to, dir } = options;
  const { manifest, source_root, written, grant_lacks } = await promote(id, join(dir, from), join(dir, to));
  const ran = await new Clone(join(dir, from)).use(async (clone) => {
    await clone
      .fetch(LIMITS.git_idle_ms)
      .catch((error: unknown) => progress(`using the reports already here: ${problemOf(error).message}`));
    return runsOf(clone, source_root, manifest);
  });
  const what = `${id} ${manifest.version} (${short(manifest.sha256)})`;
  const runs = ran.map(({ station, reported_at, still_serving }) =>
    still_serving
      ? `${station} of ${from} serves these bytes.`
      : `${station} of ${from} served these bytes at ${reported_at}, but no longer does.`,
  );
  const lines = [
    written.length > 0 ? `Promoted ${what} from ${from} to ${to}. Review and commit:` : `${to} already has ${what}.`,
    ...written.map((file) => `  ${join(dir, to, file)}`),
    ...(runs.length > 0 ? runs : [`Warning: no station of ${from} is known to have run these bytes.`]),
    ...(grant_lacks.length > 0
      ? [`Warning: the grant in ${to} was left alone, and lacks ${grant_lacks.join(', ')}.`]
      : []),
  ];
  print(options, { id, version: manifest.version, sha256: manifest.sha256, written, grant_lacks, ran }, () =>
    lines.map(plain),
  );
}
