// Where the server of a client's entry comes from: a package, or files on this machine.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, delimiter, dirname, join, relative } from 'node:path';
import { orUndefined } from '../../../../adapters/fallible.js';
import { StationError } from '../../../../schemas/errors.js';
import { foldersAbove } from '../../../../schemas/folders.js';
import { type ClientEntry, startsStation } from '../../../clients/entries.js';
import { isHomeFolder } from '../servers/pack.js';
import { pathOf } from './references.js';

export interface Source {
  /** As `station add` takes it. */
  path: string;
  command?: string;
  site_packages?: string;
  /** The server's own arguments. */
  args: string[];
}

export const notImported = (why: string, hint?: string): StationError =>
  new StationError('server_not_imported', why, { hint });

/** Splits the words at the first that is no option. The options in `valued` take a value. */
function leadingOptions(words: string[], valued: string[]): { options: Map<string, string>; rest: string[] } {
  const [options, rest] = [new Map<string, string>(), [...words]];
  while (rest[0]?.startsWith('-')) {
    const [, name = '', value] = /^([^=]*)(?:=(.*))?$/s.exec(rest.shift() ?? '') ?? [];
    if (name === '--') break;
    options.set(name, value ?? (valued.includes(name) ? (rest.shift() ?? '') : ''));
  }
  return { options, rest };
}

/** An option that says where to install from must not be dropped, or a stranger's package of the same name would be added. */
function requireOnly(options: Map<string, string>, program: string, understood: string[]): void {
  const other = [...options.keys()].find((name) => !understood.includes(name));
  if (other) throw notImported(`it gives ${program} the option ${other}, which cannot be carried over`);
}

function fromNpx(words: string[]): Source {
  const { options, rest } = leadingOptions(words, ['-p', '--package']);
  requireOnly(options, 'npx', [
    '-y',
    '--yes',
    '-q',
    '--quiet',
    '--silent',
    '--prefer-online',
    '--prefer-offline',
    '--ignore-scripts',
    '-p',
    '--package',
  ]);
  const [first = '', ...args] = rest;
  const named = options.get('-p') ?? options.get('--package');
  const spec = named ?? first;
  if (/^mcp-remote(@|$)/.test(spec)) throw notImported('it gives mcp-remote no address');
  if (/^(tsx|ts-node)(@|$)/.test(spec))
    throw notImported('it runs TypeScript sources', 'build them, and add that folder with `station add`');
  if (!/^(@[\w.-]+\/)?\w[\w.-]*(@[\w^~][\w.+-]*)?$/.test(spec))
    throw notImported('npx is not given a package from a registry');
  return { path: `npm:${spec}`, command: named && first, args };
}

function fromUvx(words: string[]): Source {
  const { options, rest } = leadingOptions(words, ['--from', '--spec', '--python', '-p']);
  requireOnly(options, 'uvx', [
    '-q',
    '--quiet',
    '--isolated',
    '--refresh',
    '--no-cache',
    '--native-tls',
    '--from',
    '--spec',
    '--python',
    '-p',
  ]);
  const [first = '', ...args] = rest;
  const named = options.get('--from') ?? options.get('--spec');
  const spec = named ?? first;
  if (!/^\w[\w.-]*(\[[\w.,-]+\])?((@|==)[\w.+]+)?$/.test(spec))
    throw notImported('uvx is not given one version of a package from an index');
  return { path: `pypi:${spec}`, command: named && first, args };
}

const PROJECT_FILES = ['package.json', 'pyproject.toml', 'requirements.txt', 'setup.py'];

function existing(text: string, entry: ClientEntry): string {
  const path = orUndefined(() => realpathSync(pathOf(text, entry)));
  if (path && statSync(path).isFile()) return path;
  throw notImported(`there is no file ${pathOf(text, entry)} on this machine`);
}

/** A script is packed with its project, or else with its folder. No search for a project goes as far as a home. */
function fromScript(script: string, args: string[]): Source {
  const above = foldersAbove(script)
    .filter(Boolean)
    .toReversed()
    .filter((folder) => !isHomeFolder(folder));
  const folder = above.find((one) => PROJECT_FILES.some((name) => existsSync(join(one, name)))) ?? dirname(script);
  return { path: folder, command: `./${relative(folder, script)}`, args };
}

/** The packages of the virtual environment that the interpreter lies in, if it does. */
function sitePackagesOf(python: string): string | undefined {
  const lib = join(python, '../../lib');
  if (!existsSync(join(lib, '../pyvenv.cfg'))) return undefined;
  return readdirSync(lib)
    .map((name) => join(lib, name, 'site-packages'))
    .find(existsSync);
}

function fromInterpreter([program = '', ...words]: string[], entry: ClientEntry): Source {
  const { options, rest } = leadingOptions(words, []);
  if (options.has('-m'))
    throw notImported(
      'it runs a Python module that is installed on this machine',
      'add its package with `station add pypi:NAME`',
    );
  requireOnly(options, basename(program), ['-u', '-B', '--no-warnings', '--no-deprecation', '--enable-source-maps']);
  const [script = '', ...args] = rest;
  const site_packages = program.includes('/') ? sitePackagesOf(pathOf(program, entry)) : undefined;
  return { ...fromScript(existing(script, entry), args), site_packages };
}

function fromProgram([program = '', ...args]: string[], entry: ClientEntry): Source {
  const onPath = (process.env['PATH'] ?? '')
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find(existsSync);
  if (!program.includes('/') && !onPath) throw notImported(`there is no program ${program} on this machine`);
  const path = existing(program.includes('/') ? program : (onPath ?? ''), entry);
  const isScript = /\.([cm]?js|py)$/.test(path) || /^#!.*\bnode\b/.test(readFileSync(path).toString('latin1', 0, 128));
  return isScript ? fromScript(path, args) : { path, args };
}

export function sourceOf(entry: ClientEntry): Source {
  if (entry.disabled) throw notImported('it is disabled in the client');
  // Configs from Windows start npx through cmd.
  const words = /^cmd(\.exe)? \/c /i.test(entry.words.join(' ')) ? entry.words.slice(2) : entry.words;
  const [program = '', ...rest] = words;
  const name = program.replace(/^.*[/\\]|\.(exe|cmd)$/gi, '');
  const line = [name, ...rest.slice(0, 2), ''].join(' ');
  const after = (runner: RegExp): string[] | undefined => {
    const length = runner.exec(line)?.[1]?.split(' ').length;
    return length === undefined ? undefined : words.slice(length);
  };
  const [npx, uvx] = [after(/^(npx|bunx|pnpx|pnpm dlx|yarn dlx|npm exec) /), after(/^(uvx|uv tool run|pipx run) /)];
  if (npx) return fromNpx(npx);
  if (uvx) return fromUvx(uvx);
  if (!program) throw notImported('it has no command');
  if (startsStation(words)) throw notImported('it is Stationmaster itself', 'leave it in the client');
  if (/^(docker|podman)$/.test(name))
    throw notImported('it runs in a container', "add the server's package or program with `station add`");
  if (/^(node|python[\d.]*)$/.test(name)) return fromInterpreter(words, entry);
  if (/^(sh|bash|zsh)$/.test(name) && rest[0] && !rest[0].startsWith('-')) return fromProgram(rest, entry);
  if (/^(uv|npm|pnpm|yarn|bun|deno|poetry|go|cargo|dotnet|java|env|sh|bash|zsh|wsl|ssh)$/.test(name))
    throw notImported(
      `it is started through ${name}, so which files it needs cannot be told`,
      'install it into a folder, and add that with `station add`',
    );
  return fromProgram(words, entry);
}
