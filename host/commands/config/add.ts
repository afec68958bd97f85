import { StationError } from '../../../schemas/errors.js';
import { groupBy } from '../../../schemas/group.js';
import { hostText } from '../../../schemas/hosts.js';
import { count, plain } from '../../../schemas/text.js';
import { add } from '../../repo/authoring/add.js';
import type { Added, AddOptions } from '../../repo/authoring/added.js';
import type { ServerSecret } from '../../repo/authoring/servers/secrets.js';
import type { CommonOptions } from '../command.js';
import { paint, plainWithTabs, print, printProblems, progress } from '../output.js';
import { promptSignIn } from '../prompt.js';

export type VerboseOptions = CommonOptions & { verbose?: boolean };

type Given = Omit<AddOptions, 'env'> &
  VerboseOptions &
  Partial<Record<'env' | 'secret' | 'placeholder' | 'host' | 'header', string[]>>;

const NAMES_SHOWN = 30;

function listed(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  return plain(more > 0 ? `${names.slice(0, NAMES_SHOWN).join(', ')} and ${more} more` : names.join(', '));
}

export function logPrinter({ verbose }: VerboseOptions): AddOptions['onLog'] {
  if (!verbose) return undefined;
  return (text) => process.stderr.write(`${text.trimEnd().split(/\r?\n/).map(plainWithTabs).join('\n')}\n`);
}

export function grantAdvice({ plugin, grant, written, notes }: Added): string[] {
  const file = plain(grant.file);
  const noted = notes.map((note) => paint('yellow', plain(note)));
  const changed = written.includes(grant.file);
  if (grant.lacks.length > 0)
    return [
      ...noted,
      paint(
        'yellow',
        `${file} ${changed ? '' : 'is unchanged, and '}does not give ${listed(grant.lacks)}: an operator must add that.`,
      ),
    ];
  if (!changed && !written.some((path) => path.startsWith('services/'))) return noted;
  const oauth = grant.remote?.oauth;
  const given = [
    ...plugin.capabilities.filter((one) => one !== 'service-call' || grant.hosts.length + grant.origins.length === 0),
    ...grant.origins.map(({ origin, methods, paths, credential }) => {
      const added = credential?.from.env ? `, with $${credential.from.env} added by the station` : '';
      return `${methods.join('/')} on ${origin} at ${paths.join(' and ')}${added}`;
    }),
    ...grant.hosts.map((host) => `the host ${hostText(host)}`),
    ...(grant.remote ? [`the address ${grant.remote.url}`] : []),
    ...(oauth ? [`${oauth.account === 'shared' ? 'one' : "each caller's own"} OAuth sign-in at ${oauth.issuer}`] : []),
    ...grant.variables.map((name) => `the secret in $${name}`),
    ...grant.caller_secrets.map((name) => `each caller's own ${name}`),
  ];
  if (given.length > 0) return [...noted, plain(`Review ${file}: it gives ${given.join(', ')}.`)];
  return [
    ...noted,
    `Review ${file}: it gives no capabilities. If the plugin needs any, list them there and in its manifest.`,
  ];
}

/** Every file is named, since any could be private. A folder of dependencies counts as one entry. */
function packedText(paths: string[]): string {
  const groups = groupBy(paths, (path) => /^(.*?\b(?:node_modules|site-packages)\/)/.exec(path)?.[1] ?? path);
  const names = [...groups].map(([name, files]) =>
    name.endsWith('/') ? `${name} (${count(files.length, 'file')})` : name,
  );
  return plain(names.join(', '));
}

export function addedLines(added: Added): string[] {
  const { plugin, written, packed, skipped } = added;
  return [
    `${plugin.id} ${plugin.version} (${plugin.runtime}) has ${count(plugin.commands.length, 'command')}: ${listed(plugin.commands)}`,
    ...(packed.length > 0 ? [`  packed ${packedText(packed)}`] : []),
    ...(skipped.length > 0 ? [`  left out as private: ${listed(skipped)}`] : []),
    ...written.map((file) => `  wrote ${plain(file)}`),
    ...grantAdvice(added),
  ];
}

/** A server that finds the project through its working directory names no folder, so nothing tells that it needs one. */
export function withoutFilesLines(added: Added[]): string[] {
  const ids = added
    .filter(
      ({ plugin }) => plugin.url === undefined && !plugin.capabilities.some((one) => one.startsWith('workspace-')),
    )
    .map(({ plugin }) => plugin.id);
  if (ids.length === 0) return [];
  return [
    `These get no files: ${ids.join(', ')}. If one works on the project, add it again with --capability workspace-read.`,
  ];
}

function signInLines({ plugin: { id }, grant: { remote, caller_secrets } }: Added): string[] {
  if (remote?.oauth?.account === 'shared') return [`Once it has landed, run \`station login ${id}\` on each station.`];
  if (!remote?.oauth && caller_secrets.length === 0) return [];
  return [
    `Once it has landed, each caller signs in: by the link in their first call's error, or with \`station login ${id}\`.`,
  ];
}

/** The text is not repeated in an error, since it may hold a secret. */
function pairsOf(option: string, given: string[] | undefined): Record<string, string> | undefined {
  const pairs = given?.map((pair) => {
    const [, name, value] = /^([A-Za-z_]\w*)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined || value === undefined) throw new StationError('usage', `${option} takes NAME=VALUE`);
    return [name, value] as const;
  });
  return pairs && Object.fromEntries(pairs);
}

function headersOf(given: string[] | undefined): Record<string, string> | undefined {
  const pairs = given?.map((pair) => {
    const [, name, value = ''] = /^([\w-]+):(.*)$/s.exec(pair) ?? [];
    if (name === undefined) throw new StationError('usage', "--header takes 'NAME: VALUE'");
    return [name, value.trim()] as const;
  });
  return pairs && Object.fromEntries(pairs);
}

function secretOf(name: string): ServerSecret {
  if (/^[A-Za-z_]\w*$/.test(name)) return { name, variable: name, value: process.env[name]?.trim() || undefined };
  throw new StationError('usage', '--secret and --client-secret take the name of a variable, and not its value', {
    hint: 'write --secret API_TOKEN, and set that variable where the station runs',
  });
}

export async function run(path: string, args: string[], options: Given): Promise<void> {
  const server = {
    args,
    env: pairsOf('--env', options.env),
    placeholders: pairsOf('--placeholder', options.placeholder),
    secrets: options.secret?.map(secretOf),
    hosts: options.host,
    headers: headersOf(options.header),
    clientSecret: options.clientSecret === undefined ? undefined : secretOf(options.clientSecret).variable,
    prompt: promptSignIn,
  };
  // An address may hold a credential, which is refused later.
  progress(`Reading ${path.replace(/(?<=\/\/)[^/]*@|(?<=\/\/.*)\?.*/g, '')}`);
  const result = await add(path, { ...options, ...server, network: true, onLog: logPrinter(options) });
  if ('problems' in result) {
    printProblems(result.problems);
    print(options, result, () => []);
    process.exitCode = 1;
    return;
  }
  print(options, result, () => [
    ...addedLines(result),
    ...(options.workspace ? withoutFilesLines([result]) : []),
    ...signInLines(result),
    result.written.length > 0 ? 'Next: run `station validate` in the config root, then commit.' : 'Nothing changed.',
  ]);
}
