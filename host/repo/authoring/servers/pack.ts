// Packs an MCP server, from a package, a folder or one file, and finds its start command.
import { realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { orUndefined } from '../../../../adapters/fallible.js';
import { onDisk } from '../../../../adapters/git/directory.js';
import type { ServerRun } from '../../../../schemas/documents.js';
import { StationError } from '../../../../schemas/errors.js';
import { readLocal } from '../inspect.js';
import { type ArchiveFiles, pack, readFolder } from './archive.js';
import { installFromNpm, npmPackageFile } from './npm.js';
import { isPackage, parseSpec, specText } from './package-spec.js';
import { defaultProgram, launch, launched, type PackageFacts, packageFacts, packageFileOf } from './programs.js';
import { installFromPypi, SITE_PACKAGES } from './pypi.js';
import { placeholdersOf, requireNoSecretIn, type ServerSecret } from './secrets.js';

export interface PackOptions {
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  secrets?: ServerSecret[];
  placeholders?: Record<string, string>;
  /** For a folder: whether to leave out a file or folder, by its absolute path. */
  leaveOut?: (path: string) => boolean;
  /** For a folder: a Python environment's packages, which are packed with it. */
  site_packages?: string;
}

/** The version of a plugin that is being replaced. */
export type PreviousServer = Pick<PackageFacts, 'programs'> & { run: ServerRun };

export interface PackedServer {
  bytes: Buffer;
  package: string | undefined;
  version: string | undefined;
  run: ServerRun;
  /** The paths of the files that came from this machine, and not from a registry. */
  local_files: string[];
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

function readOwnFolder(folder: string, { leaveOut, site_packages }: PackOptions): ArchiveFiles {
  if (isHomeFolder(folder)) throw new StationError('home_not_packed', `${folder} is a home folder, or holds one`);
  const files = readFolder(folder, leaveOut);
  for (const [path, file] of site_packages ? readFolder(site_packages, (one) => basename(one) === '__pycache__') : [])
    files.set(`${SITE_PACKAGES}/${path}`, file);
  return files;
}

async function gather(
  source: string,
  options: PackOptions,
  choosesProgram: boolean,
): Promise<PackageFacts & { files: ArchiveFiles }> {
  if (isPackage(source)) {
    const [spec, path] = [parseSpec(source), packageFileOf(source)];
    // An install can take a minute, so a package without one clear program is refused before it.
    if (spec.registry === 'npm' && choosesProgram) defaultProgram(packageFacts(path, await npmPackageFile(spec)));
    const files = await (spec.registry === 'npm' ? installFromNpm(spec) : installFromPypi(spec));
    return { ...packageFacts(path, files.get(path)?.bytes), files };
  }
  if (onDisk(() => statSync(source)).isDirectory()) {
    const files = readOwnFolder(source, options);
    return { ...packageFacts('package.json', files.get('package.json')?.bytes), version: undefined, files };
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
): ServerRun {
  const old = previous && launched(previous.run);
  const [oldName = ''] = [...(previous?.programs ?? [])].find(([, path]) => path === old?.program) ?? [];
  const program =
    facts.programs.get(given.command ?? oldName) ?? given.command ?? old?.program ?? defaultProgram(facts);
  const started = launch(files, program, given.args?.length ? given.args : (old?.args ?? []));
  const run = { ...started, env: { ...started.env, ...previous?.run.env, ...given.env } };
  const placeholders = {
    ...placeholdersOf(given.secrets ?? [], run),
    ...previous?.run.placeholders,
    ...given.placeholders,
  };
  return Object.keys(placeholders).length > 0 ? { ...run, placeholders } : run;
}

export async function packServer(
  source: string,
  options: PackOptions,
  previous: PreviousServer | undefined,
): Promise<PackedServer> {
  const { files, ...facts } = await gather(source, options, options.command === undefined && !previous);
  const run = runOf(files, facts, options, previous);
  const program = files.get(run.command);
  if (program) program.executable = true;
  const local: ArchiveFiles = isPackage(source) ? new Map() : files;
  requireNoSecretIn(options.secrets ?? [], run, local);
  const { version } = facts;
  const spec = isPackage(source) ? specText({ ...parseSpec(source), version: version ?? '' }) : undefined;
  return { bytes: pack(files), package: spec, version, run, local_files: [...local.keys()].sort() };
}
