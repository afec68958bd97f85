// Which programs a server's package has, and the command that starts one.
import { posix } from 'node:path';
import type { Manifest, ServerRun } from '../../../../schemas/documents.js';
import { StationError } from '../../../../schemas/errors.js';
import { type ArchiveFiles, fileIn } from './archive.js';
import { parseSpec } from './package-spec.js';
import { INSTALLED, SITE_PACKAGES } from './pypi.js';

export interface PackageFacts {
  name: string;
  version: string | undefined;
  /** Paths in the archive, by the name of the program. */
  programs: Map<string, string>;
}

const IN_ARTIFACT = '${artifact}/';

/** `path` is that of a package.json in the archive. */
export function packageFacts(path: string, bytes: Buffer | undefined): PackageFacts {
  try {
    const { name = '', version, bin = {} } = JSON.parse(bytes ? new TextDecoder().decode(bytes) : '{}');
    const bins = Object.entries<string>(typeof bin === 'string' ? { [posix.basename(name)]: bin } : bin);
    const programs = new Map(bins.map(([program, file]) => [program, posix.join(posix.dirname(path), file)]));
    return { name: posix.basename(name), version, programs };
  } catch {
    throw new StationError('artifact_invalid', `${path} is not a valid package file`, {
      hint: 'it must be a JSON object, whose bin holds paths',
    });
  }
}

/** Where an archive describes the package that it was made from, or itself if it was a folder. */
export function packageFileOf(spec: string | undefined): string {
  if (spec === undefined) return 'package.json';
  const { registry, name } = parseSpec(spec);
  return registry === 'pypi' ? INSTALLED : `node_modules/${name}/package.json`;
}

export async function archivedPackage(manifest: Manifest, archive: Uint8Array): Promise<PackageFacts> {
  const path = packageFileOf(manifest.package);
  return packageFacts(path, await fileIn(archive, path));
}

/** The only program, or else the one that is named after the package, as with `npx` and `uvx`. */
export function defaultProgram({ name, programs }: PackageFacts): string {
  const [first, ...others] = new Set(programs.values());
  const chosen = others.length === 0 ? first : programs.get(name);
  if (chosen !== undefined) return chosen;
  const found = first === undefined ? 'no bin or console script' : `the programs ${[...programs.keys()].join(', ')}`;
  throw new StationError('program_unknown', `the server has ${found}`);
}

/** Compiled modules load only in the version of Python that they were built for. */
function pythonFor(files: ArchiveFiles): string {
  const [minor] = [...files.keys()].flatMap((path) => /\.cpython-3(\d+)-[^/]*\.so$/.exec(path)?.[1] ?? []);
  return minor ? `python3.${minor}` : 'python3';
}

/** A script is passed to its interpreter by name, because its shebang line would look for that elsewhere. */
export function launch(files: ArchiveFiles, program: string, args: string[]): ServerRun {
  const path = posix.normalize(program);
  const file = files.get(path);
  const hasPackages = [...files.keys()].some((one) => one.startsWith(`${SITE_PACKAGES}/`));
  const env: ServerRun['env'] = hasPackages ? { PYTHONPATH: IN_ARTIFACT + SITE_PACKAGES } : {};
  if (!file && program.includes('/')) throw new StationError('program_unknown', `the server has no file ${program}`);
  if (!file) return { command: program, args, env };
  if (path.endsWith('.py')) return { command: pythonFor(files), args: [IN_ARTIFACT + path, ...args], env };
  const forNode = /\.[cm]?js$/.test(path) || /^#!.*\bnode\b/.test(file.bytes.toString('latin1', 0, 128));
  return forNode ? { command: 'node', args: [IN_ARTIFACT + path, ...args], env } : { command: path, args, env };
}

/** The reverse of `launch`. */
export function launched({ command, args }: ServerRun): { program: string; args: string[] } {
  const [first, ...rest] = args;
  if (!/^(node|python3[.\d]*)$/.test(command) || !first?.startsWith(IN_ARTIFACT)) return { program: command, args };
  return { program: first.slice(IN_ARTIFACT.length), args: rest };
}
