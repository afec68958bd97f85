// Packs an MCP server, from a package, a folder or one file, and finds its start command.
import { realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, relative } from 'node:path';
import { orUndefined } from '../../../../adapters/fallible.js';
import { onDisk } from '../../../../adapters/git/directory.js';
import type { Manifest, ServerRun } from '../../../../schemas/documents.js';
import { StationError } from '../../../../schemas/errors.js';
import { readLocal } from '../inspect.js';
import { type ArchiveFiles, pack, readFolder } from './archive.js';
import { installFromNpm, npmPackageFile } from './npm.js';
import { isPackage, parseSpec, specText } from './package-spec.js';
import { isPrivateFile } from './private-files.js';
import { defaultProgram, launch, launched, type PackageFacts, packageFacts, packageFileOf } from './programs.js';
import { installFromPypi, SITE_PACKAGES } from './pypi.js';
import { placeholdersOf, requireNoSecretIn, type ServerSecret } from './secrets.js';

export interface PackOptions {
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  secrets?: ServerSecret[];
  /** The server does not gain these, but their values must stay out of the repo too. */
  otherSecrets?: ServerSecret[];
  placeholders?: Record<string, string>;
  /** For a folder: whether to leave out a file or folder, by its absolute path. */
  leaveOut?: (path: string) => boolean;
  /** For a folder: a Python environment's packages, which are packed with it. */
  site_packages?: string;
}

/** The version of a plugin that is being replaced. */
export type PreviousServer = Pick<PackageFacts, 'programs'> & {
  run: ServerRun;
  /** That of its package. It is empty if that is known to be another, and undefined if its archive cannot be read. */
  name: string | undefined;
};

export interface PackedServer {
  bytes: Uint8Array;
  package: string | undefined;
  version: string | undefined;
  run: ServerRun;
  /** The paths of the files that came from this machine, and not from a registry. */
  local_files: string[];
  /** What was left out of its folder for being private. */
  skipped: string[];
}

/** Whether the folder is a user's home, or holds one. */
export function isHomeFolder(folder: string): boolean {
  const real = realpathSync(folder);
  const own = join(orUndefined(() => realpathSync(homedir())) ?? homedir(), '/');
  return (
    own.startsWith(join(real, '/')) ||
    [real, dirname(real)].some((path) => ['/home', '/Users'].includes(path)) ||
    real === '/root'
  );
}

function readOwnFolder(
  folder: string,
  { leaveOut, site_packages }: PackOptions,
): { files: ArchiveFiles; skipped: string[] } {
  if (isHomeFolder(folder)) throw new StationError('home_not_packed', `${folder} is a home folder, or holds one`);
  const skipped: string[] = [];
  const files = readFolder(folder, (path) => {
    const skips = isPrivateFile(path) || (leaveOut?.(path) ?? false);
    if (skips) skipped.push(relative(folder, path));
    return skips;
  });
  for (const [path, file] of site_packages ? readFolder(site_packages, (one) => basename(one) === '__pycache__') : [])
    files.set(`${SITE_PACKAGES}/${path}`, file);
  return { files, skipped: skipped.sort() };
}

async function gather(
  source: string,
  options: PackOptions,
  choosesProgram: boolean,
): Promise<PackageFacts & { files: ArchiveFiles; skipped?: string[] }> {
  if (isPackage(source)) {
    const [spec, path] = [parseSpec(source), packageFileOf(source)];
    // An install can take a minute, so a package without one clear program is refused before it.
    if (spec.registry === 'npm' && choosesProgram) defaultProgram(packageFacts(path, await npmPackageFile(spec)));
    const files = await (spec.registry === 'npm' ? installFromNpm(spec) : installFromPypi(spec));
    return { ...packageFacts(path, files.get(path)?.bytes), files };
  }
  if (onDisk(() => statSync(source)).isDirectory()) {
    const { files, skipped } = readOwnFolder(source, options);
    return { ...packageFacts('package.json', files.get('package.json')?.bytes), version: undefined, files, skipped };
  }
  const name = basename(source);
  const files = new Map([[name, { bytes: readLocal(source), executable: false }]]);
  return { name, version: undefined, programs: new Map([[name, name]]), files };
}

/** Options that are not given keep their old values. If the new version moved the program, it is found by name. */
function runOf(
  files: ArchiveFiles,
  facts: PackageFacts,
  given: PackOptions,
  previous: PreviousServer | undefined,
  isOtherPackage: boolean,
): ServerRun {
  const old = previous && launched(previous.run);
  const [oldName = ''] = [...(previous?.programs ?? [])].find(([, path]) => path === old?.program) ?? [];
  // Another package may depend on the old one, whose program would then still be there.
  const kept = isOtherPackage ? undefined : old?.program;
  const program = facts.programs.get(given.command ?? oldName) ?? given.command ?? kept ?? defaultProgram(facts);
  const started = launch(files, program, given.args?.length ? given.args : (old?.args ?? []));
  return withVariables(started, given, previous?.run);
}

function withVariables(started: ServerRun, given: PackOptions, previous: ServerRun | undefined): ServerRun {
  const run = { ...started, env: { ...started.env, ...previous?.env, ...given.env } };
  const placeholders = {
    ...placeholdersOf(given.secrets ?? [], run),
    ...previous?.placeholders,
    ...given.placeholders,
  };
  return Object.keys(placeholders).length > 0 ? { ...run, placeholders } : run;
}

const secretsOf = ({ secrets = [], otherSecrets = [] }: PackOptions): ServerSecret[] => [...secrets, ...otherSecrets];

export async function packServer(
  source: string,
  options: PackOptions,
  previous: PreviousServer | undefined,
): Promise<PackedServer> {
  const { files, skipped = [], ...facts } = await gather(source, options, options.command === undefined && !previous);
  const run = runOf(
    files,
    facts,
    options,
    previous,
    isPackage(source) && facts.name !== (previous?.name ?? facts.name),
  );
  const program = files.get(run.command);
  if (program) program.executable = true;
  const local: ArchiveFiles = isPackage(source) ? new Map() : files;
  requireNoSecretIn(secretsOf(options), run, local);
  const { version } = facts;
  const spec = isPackage(source) ? specText({ ...parseSpec(source), version: version ?? '' }) : undefined;
  return { bytes: pack(files), package: spec, version, run, local_files: [...local.keys()].sort(), skipped };
}

/** The server of a manifest with other settings. `bytes` are its archive, which stays as it is. */
export function keptServer(
  manifest: Manifest & { run: ServerRun },
  bytes: Uint8Array,
  given: PackOptions,
): PackedServer {
  const { command, args } = manifest.run;
  const script = args.slice(0, args.length - launched(manifest.run).args.length);
  const started = { command, args: given.args?.length ? [...script, ...given.args] : args, env: {} };
  const run = withVariables(started, given, manifest.run);
  requireNoSecretIn(secretsOf(given), run, new Map());
  return { bytes, package: manifest.package, version: manifest.version, run, local_files: [], skipped: [] };
}
