// Makes a regression case of a live call. The case is tried on the version that serves, so that it is known to pass.
import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { secretSourcesOf } from '../../../reconciler/load/secret-files.js';
import { type CaseResult, CaseStation } from '../../../reconciler/verify/case.js';
import type { Case, Grant } from '../../../schemas/documents.js';
import { problemOf, StationError } from '../../../schemas/errors.js';
import { foldersAbove } from '../../../schemas/folders.js';
import { groupBy } from '../../../schemas/group.js';
import { text } from '../../../schemas/guards.js';
import { type Json, same } from '../../../schemas/json.js';
import { isProcess } from '../../../schemas/limits.js';
import { PathRules } from '../../../schemas/path-rules.js';
import { scrubbed } from '../../../schemas/scrubbed.js';
import type { InvocationRecord } from '../../../station/invoke/records.js';
import { scrubberOf } from '../../../station/invoke/server-start.js';
import type { Secret } from '../../../station/ports/credentials.js';
import type { Serving } from '../../../station/registry/registry.js';
import { CLIENT, replacedIn, type Sample, WORKSPACE } from '../../../station/samples/sample.js';
import type { Station } from '../../../station/station.js';
import { operation } from './define.js';

export interface RecordedCase {
  plugin: string;
  case: Case;
  /** What the case leaves unchecked. */
  notes: string[];
}

const unrecordable = (message: string, hint?: string): StationError =>
  new StationError('call_unrecordable', message, hint ? { hint } : {});

function sampleOf({ samples }: Station, { id, plugin, data }: InvocationRecord, { manifest, grant }: Serving): Sample {
  const sample = samples.get(id);
  if (sample === 'too_large') throw unrecordable(`${id} was given more than a sample may hold`, 'make a smaller call');
  if (sample) return sample;
  if (data)
    throw unrecordable(`the input of ${id} is not kept`, 'record a recent call of a plugin whose grant keeps data');
  if (samples.isSampled(manifest, grant)) throw unrecordable(`${id} is not among the samples of ${plugin}`);
  if (manifest.url)
    throw unrecordable(`${plugin} is a remote server, which no case can call`, 'record a call of a local plugin');
  throw unrecordable(
    `the station keeps no samples of ${plugin}`,
    'require the replay verifier in its contract, and make the call again',
  );
}

/** A file that the call has read may hold another plugin's secret, so this knows all that the station does. */
async function scrubberFor({ registry, ports, credentials }: Station, own: Grant): Promise<Secret['scrub']> {
  const read = (grant: Grant): Promise<Secret>[] =>
    secretSourcesOf([grant], grant.service_documents ?? []).map(ports.readSecret);
  const needed = await Promise.all(read(own));
  const others = await Promise.allSettled(registry.grantsInUse([]).flatMap(read));
  const all = [
    ...needed,
    ...others.flatMap((one) => (one.status === 'fulfilled' ? one.value : [])),
    ...credentials.everySecret(),
  ];
  return scrubberOf(Object.fromEntries(all.entries()));
}

function textsOf(files: Sample['files']): Record<string, string> {
  const texts = files.map(([path, contents]) => {
    const bytes = Buffer.from(contents ?? '', 'base64');
    if (isUtf8(bytes)) return [path, bytes.toString()] as const;
    throw unrecordable(`the call used ${path}, which is not text`, 'a case holds only text files');
  });
  return Object.fromEntries(texts);
}

/** A sample also names files that its call never met. Those stay out of git. */
function filesOf(
  { files, folders, lists, input }: Sample,
  { effects }: InvocationRecord,
  byProcess: boolean,
): Record<string, string> {
  const targets = effects.flatMap(({ kind, target }) => (kind === 'call' ? [] : target));
  const [listed, above] = [
    new Set(targets.filter((path) => path.endsWith('/'))),
    new Set(targets.flatMap(foldersAbove)),
  ];
  const [rules, given] = [new PathRules(lists), JSON.stringify(input)];
  const wasMet = (path: string, type: 'file' | 'folder'): boolean =>
    !rules.hides(path, type) &&
    (!byProcess ||
      above.has(path) ||
      listed.has(`${posix.dirname(path)}/`) ||
      [`"${path}"`, `/${path}"`].some((word) => given.includes(word)));
  const kept = files.filter(([path, contents]) => contents !== null || wasMet(path, 'file'));
  const implied = new Set(kept.flatMap(([path]) => foldersAbove(path)));
  return textsOf([
    ...kept,
    ...folders
      .filter((path) => wasMet(path, 'folder') && !implied.has(path))
      .map((path): [string, null] => [`${path}/`, null]),
  ]);
}

function callOf(sample: Sample, record: InvocationRecord, byProcess: boolean): Omit<Case, 'name' | 'expect'> {
  const answers = sample.exchanges.flatMap((one) => ('answer' in one && one.service !== CLIENT ? one : []));
  const services = [...groupBy(answers, ({ service }) => service)].map(
    ([service, own]) => [service, own.map(({ answer }) => answer)] as const,
  );
  return {
    command: record.command,
    input: byProcess ? sample.input : replacedIn(sample.input, WORKSPACE, '.'),
    files: filesOf(sample, record, byProcess),
    ...(sample.state.length > 0 && { state: textsOf(sample.state) }),
    ...(services.length > 0 && { services: Object.fromEntries(services) }),
  };
}

async function twice(
  station: Station,
  { manifest, grant }: Serving,
  call: Omit<Case, 'name' | 'expect'>,
  signal: AbortSignal,
): Promise<[CaseResult, CaseResult]> {
  const cases = new CaseStation(station);
  try {
    cases.station.serve(manifest, grant, { api_version: 1, commands: [] });
    return [await cases.call(call, signal), await cases.call(call, signal)];
  } finally {
    await cases.station.close();
  }
}

/** Only what both runs gave alike is expected, and of the output only if the live call gave it too. */
function expectationOf(
  { error, effects }: InvocationRecord,
  { files }: Pick<Case, 'files'>,
  output: Json,
  [one, other]: [CaseResult, CaseResult],
): Pick<RecordedCase, 'notes'> & Pick<Case, 'expect'> {
  const astray = [one, other].find((run) => run.error?.code !== error?.code);
  if (astray)
    throw unrecordable(
      `as a case, the call ${astray.error ? `fails: ${astray.error.message}` : 'succeeds, although it failed live'}`,
      'a case can give a plugin files, state and the answers of services, but no failed request, no connection through a proxy and no client',
    );
  if (error) return { expect: { error: error.code }, notes: [] };
  const changed = effects.flatMap(({ kind, target, to }) =>
    ['write', 'remove', 'move'].includes(kind) ? [target, to ?? target] : [],
  );
  // A folder that was moved or removed stands for each file in it.
  const filesAt = (path: string): string[] =>
    path.endsWith('/') ? Object.keys({ ...files, ...one.files }).filter((file) => file.startsWith(path)) : [path];
  const paths = [...new Set(changed.flatMap((path) => filesAt(posix.normalize(path))))].filter(
    (path) => !path.endsWith('/'),
  );
  const textIn = (run: CaseResult, path: string): string | null =>
    Object.hasOwn(run.files, path) ? (run.files[path] ?? null) : null;
  // A file that was there neither before nor after is a temporary one, and often has a random name.
  const steady = paths.filter(
    (path) => textIn(one, path) === textIn(other, path) && (textIn(one, path) !== null || Object.hasOwn(files, path)),
  );
  const isRepeated = same(one.output, output) && same(other.output, output);
  return {
    expect: {
      ...(isRepeated && { output }),
      ...(steady.length > 0 && { files: Object.fromEntries(steady.map((path) => [path, textIn(one, path)])) }),
    },
    notes: isRepeated ? [] : ['Its output was not the same each time, so the case does not check it.'],
  };
}

export const RECORD_CASE = operation({ id: text }, async ({ station }, { id }, { signal }): Promise<RecordedCase> => {
  const record = station.records.get(station.records.idOf(id));
  const serving = record && station.registry.serving(record.plugin);
  if (!record || !serving)
    throw unrecordable(`the plugin of ${id} no longer serves`, 'record a call of a plugin that does');
  const sample = sampleOf(station, record, serving);
  const scrub = await scrubberFor(station, serving.grant).catch((error: unknown) => {
    throw unrecordable(
      `a secret of ${record.plugin} could not be scrubbed from it: ${problemOf(error).message}`,
      'give this command the secrets that the station has',
    );
  });
  const clean = <Value>(value: Value): Value => scrubbed(value as Json, scrub) as Value;
  const call = clean(callOf(sample, record, isProcess(serving.manifest.runtime)));
  const output = clean(sample.root ? replacedIn(record.output, sample.root, WORKSPACE) : record.output);
  const { expect, notes } = expectationOf(record, call, output, await twice(station, serving, call, signal));
  return {
    plugin: record.plugin,
    case: { name: `${record.command} as in ${record.id.slice(0, 8)}`, ...call, expect },
    notes,
  };
});
