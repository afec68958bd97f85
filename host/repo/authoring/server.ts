// Packs an MCP server, from an npm package, a folder or one file, and finds its start command and its tools.
import { statSync } from 'node:fs';
import { basename, posix } from 'node:path';
import { onDisk } from '../../../adapters/git/directory.js';
import type { Manifest, PinnedTool, ServerRun } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { commandOf } from '../../../schemas/server.js';
import { listServerTools } from '../../../station/registry/describe.js';
import { withPorts } from '../../ports.js';
import { type ArchiveFiles, fileIn, pack, readFolder } from './archive.js';
import { type Inspected, readLocal } from './inspect.js';
import { install, parseSpec } from './npm.js';

export interface ServerOptions {
  command?: string;
  args?: string[];
  env?: string[];
}

interface PackageFacts {
  version: string | undefined;
  /** Paths in the archive, by the name of the program. */
  programs: Map<string, string>;
}

/** The version of a plugin that is being replaced. */
export type PreviousServer = Pick<PackageFacts, 'programs'> & { run: ServerRun };

const IN_ARTIFACT = '${artifact}/';

function packageFacts(folder: string, bytes: Buffer | undefined): PackageFacts {
  try {
    const { name = '', version, bin = {} } = JSON.parse(bytes ? new TextDecoder().decode(bytes) : '{}');
    const bins = Object.entries<string>(typeof bin === 'string' ? { [posix.basename(name)]: bin } : bin);
    return { version, programs: new Map(bins.map(([program, path]) => [program, posix.join(folder, path)])) };
  } catch {
    throw new StationError('artifact_invalid', `${folder}package.json is not a valid package file`, {
      hint: 'it must be a JSON object, whose bin holds paths',
    });
  }
}

function folderOf(spec: string | undefined): string {
  return spec === undefined ? '' : `node_modules/${parseSpec(spec).name}/`;
}

/** Reads the package.json of the manifest's package from the archive. */
export async function archivedPackage(manifest: Manifest, archive: Uint8Array): Promise<PackageFacts> {
  const folder = folderOf(manifest.package);
  return packageFacts(folder, await fileIn(archive, `${folder}package.json`));
}

async function gather(source: string): Promise<PackageFacts & { files: ArchiveFiles; spec?: string }> {
  if (source.startsWith('npm:')) {
    const wanted = parseSpec(source);
    const [files, folder] = [await install(wanted), folderOf(source)];
    const facts = packageFacts(folder, files.get(`${folder}package.json`)?.bytes);
    return { ...facts, files, spec: `npm:${wanted.name}@${facts.version}` };
  }
  if (onDisk(() => statSync(source)).isDirectory()) {
    const files = readFolder(source);
    return { ...packageFacts('', files.get('package.json')?.bytes), version: undefined, files };
  }
  const name = basename(source);
  const files = new Map([[name, { bytes: readLocal(source), executable: false }]]);
  return { version: undefined, programs: new Map([[name, name]]), files };
}

function onlyProgram(programs: Map<string, string>): string {
  const [first, ...others] = new Set(programs.values());
  if (first !== undefined && others.length === 0) return first;
  const found = first === undefined ? 'no bin in its package.json' : `the programs ${[...programs.keys()].join(', ')}`;
  throw new StationError('program_unknown', `the server has ${found}`);
}

/** A Node script is passed to `node` explicitly, because its shebang line would look for Node elsewhere. */
function launch(files: ArchiveFiles, program: string, args: string[]): Omit<ServerRun, 'env'> {
  const path = posix.normalize(program);
  const file = files.get(path);
  if (!file && program.includes('/')) throw new StationError('program_unknown', `the server has no file ${program}`);
  if (!file) return { command: program, args };
  const forNode = /\.[cm]?js$/.test(path) || /^#!.*\bnode\b/.test(file.bytes.toString('latin1', 0, 128));
  return forNode ? { command: 'node', args: [IN_ARTIFACT + path, ...args] } : { command: path, args };
}

/** The reverse of `launch`. */
function launched({ command, args }: ServerRun): { program: string; args: string[] } {
  const [first, ...rest] = args;
  if (command !== 'node' || !first?.startsWith(IN_ARTIFACT)) return { program: command, args };
  return { program: first.slice(IN_ARTIFACT.length), args: rest };
}

function variable(pair: string): [string, string] {
  const [, name, value] = /^([A-Za-z_]\w*)=(.*)$/s.exec(pair) ?? [];
  if (name === undefined || value === undefined) throw new StationError('usage', '--env takes NAME=VALUE');
  return [name, value];
}

/** Options that are not given keep their old values. If the new version moved the program, it is found by name. */
function runOf(
  files: ArchiveFiles,
  programs: Map<string, string>,
  given: ServerOptions,
  previous: PreviousServer | undefined,
): ServerRun {
  const old = previous && launched(previous.run);
  const [oldName = ''] = [...(previous?.programs ?? [])].find(([, path]) => path === old?.program) ?? [];
  const program = programs.get(given.command ?? oldName) ?? given.command ?? old?.program ?? onlyProgram(programs);
  return {
    ...launch(files, program, given.args?.length ? given.args : (old?.args ?? [])),
    env: { ...previous?.run.env, ...Object.fromEntries((given.env ?? []).map(variable)) },
  };
}

export interface PackedServer extends Inspected {
  package: string | undefined;
  version: string | undefined;
  run: ServerRun;
  tools: PinnedTool[];
}

/** The server is started once, in the sandbox and with no capabilities, to list its tools. */
export async function packServer(
  id: string,
  source: string,
  options: ServerOptions,
  previous: PreviousServer | undefined,
): Promise<PackedServer> {
  const { files, programs, version, spec } = await gather(source);
  const run = runOf(files, programs, options, previous);
  const program = files.get(run.command);
  if (program) program.executable = true;
  const bytes = pack(files);
  const tools = await withPorts((ports) => listServerTools(ports, { bytes, run }));
  const commands = tools.map(({ name }) => commandOf(id, name));
  return { bytes, runtime: 'mcp-stdio', extension: '.tar.gz', commands, package: spec, version, run, tools };
}
