// `station audit --digest` and `--package`.
import { existsSync } from 'node:fs';
import { bareDigest } from '../../../reconciler/load/normalise.js';
import { short } from '../../../schemas/digest.js';
import { StationError } from '../../../schemas/errors.js';
import { groupBy } from '../../../schemas/group.js';
import { count } from '../../../schemas/text.js';
import { homeAt } from '../../home/home.js';
import { type Recall, recall, type Recalled } from '../../repo/audit/recall.js';
import type { CommonOptions } from '../command.js';
import { finishWith, printPlain, shortened } from '../output.js';

export interface RecallOptions extends CommonOptions {
  digest?: string;
  package?: string;
  dir?: string;
  home?: string;
  station?: string;
}

function recalledBy({ digest, package: spec = '' }: RecallOptions): Recalled {
  if (digest !== undefined) {
    if (/^[0-9a-f]{8,64}$/.test(bareDigest(digest))) return { digest: bareDigest(digest) };
    throw new StationError('usage', '--digest needs a SHA-256 digest, or at least its first 8 digits');
  }
  const [, name, version] = /^(?:npm:|pypi:)?(@?[^@\s=]+)(?:(?:@|==)(\d[\w.+!-]*))?$/.exec(spec) ?? [];
  if (name) return { name, version };
  throw new StationError('usage', '--package needs NAME@VERSION with an exact version, or NAME for every version');
}

const timeText = (time: string): string => `${time.slice(0, 19)}Z`;

function servedLines({
  station,
  plugin,
  version,
  sha256,
  from,
  until,
  approved,
  verifiers,
}: Recall['served'][number]): string[] {
  const { commit = '', author, committer, at, subject, or_earlier } = approved ?? {};
  const by = `${author}${committer === author ? '' : `, committed by ${committer}`}`;
  return [
    `${station}: ${plugin} ${version} (${short(sha256)}) ${until ? `served from ${timeText(from)} to ${timeText(until)}` : `has served since ${timeText(from)}, and STILL SERVES`}`,
    approved && !or_earlier
      ? `    approved in ${short(commit)} by ${by}, ${at}: ${subject}`
      : '    this clone does not show who approved it',
    ...(verifiers.length > 0 ? [`    let in by ${verifiers.join(', ')}`] : []),
  ];
}

function touchedLines({ station, records_from, callers, files, hosts }: NonNullable<Recall['touched']>): string[] {
  const gap = records_from ? [`  Calls before ${timeText(records_from)} may have no record.`] : [];
  if (callers.length === 0) return ['', `${station} has no record of a call to it.`, ...gap];
  const fileLines = [...groupBy(files, ({ workspace }) => workspace)].flatMap(([workspace, own]) => [
    `  Files in ${workspace}`,
    ...own.map(
      ({ kind, path, to, outcome, calls }) =>
        `    ${kind} ${path}${to ? ` → ${to}` : ''}${outcome === 'done' ? '' : `: ${outcome}`} (${count(calls, 'call')})`,
    ),
  ]);
  return [
    '',
    `On ${station}`,
    ...gap,
    '  Callers',
    ...shortened(
      callers.map(
        ({ caller, plugin, calls, first, last }) =>
          `    ${caller}: ${count(calls, 'call')} of ${plugin}, from ${timeText(first)} to ${timeText(last)}`,
      ),
    ),
    ...(hosts.length > 0 ? ['  Hosts'] : []),
    ...shortened(
      hosts.map(({ host, refused, uses }) => `    ${host}: ${refused ? 'refused ' : ''}${count(uses, 'time')}`),
    ),
    ...shortened(fileLines),
  ];
}

export async function runRecall(options: RecallOptions): Promise<void> {
  const { dir, station } = options;
  const home = homeAt(options.home);
  const isOnStation = options.home !== undefined || (dir === undefined && existsSync(home.database));
  const found = await recall(recalledBy(options), { dir, station, home: isOnStation ? home : undefined });
  const { served, unsearched, touched, problems } = found;
  printPlain(options, found, [
    ...(served.length + problems.length > 0
      ? served.flatMap(servedLines)
      : ['No status branch shows that it has served.']),
    ...unsearched.map(
      ({ plugin, version, sha256 }) =>
        `The archive of ${plugin} ${version} (${short(sha256)}) is not at hand, so it was NOT searched.`,
    ),
    ...(touched
      ? touchedLines(touched)
      : served.length > 0
        ? ['Run this on each of those stations for the callers, files and hosts that it touched.']
        : []),
  ]);
  finishWith(problems);
}
