// Installs a Python package with uv, from wheels alone, so that no code of the package runs.
import { join } from 'node:path';
import { systemProgram } from '../../../../adapters/sandbox/environment.js';
import { StationError } from '../../../../schemas/errors.js';
import { withTempFolder } from '../../../temp-folder.js';
import { type ArchiveFiles, readFolder } from './archive.js';
import { runInstaller } from './installer.js';
import { type PackageSpec, pythonName } from './package-spec.js';

/** Where an archive holds Python packages. */
export const SITE_PACKAGES = 'site-packages';
/** Says what was installed, in the form of npm's package.json. */
export const INSTALLED = 'installed.json';

const INSTALL = [
  'pip',
  'install',
  '--only-binary',
  ':all:',
  '--no-python-downloads',
  '--link-mode',
  'copy',
  '--no-compile-bytecode',
  '--no-progress',
  '--color',
  'never',
];

/** The scripts that uv writes name this machine's Python, so each gets a script of ours instead. */
function launcher(entryPoint: string): string {
  return `import os, site, sys
from importlib.metadata import EntryPoint
sys.path[0] = os.path.join(os.path.dirname(sys.path[0]), "${SITE_PACKAGES}")
site.addsitedir(sys.path[0])
sys.exit(EntryPoint("main", ${JSON.stringify(entryPoint)}, "console_scripts").load()())
`;
}

function consoleScripts(entryPoints: string): [name: string, entryPoint: string][] {
  const section = /^\[console_scripts\]\s*$(.*?)(?=^\[|(?![^]))/ms.exec(entryPoints)?.[1] ?? '';
  return [...section.matchAll(/^\s*(\w[\w.-]*)\s*=\s*(\S+)/gm)].map(([, name = '', entryPoint = '']) => [
    name,
    entryPoint,
  ]);
}

/** Takes out all that depends on the machine or the moment of the install. */
function dropScripts(files: ArchiveFiles): void {
  for (const [path, file] of files) {
    const isScript = path.startsWith(`${SITE_PACKAGES}/bin/`) && file.bytes.toString('latin1', 0, 2) === '#!';
    if (isScript || path === `${SITE_PACKAGES}/.lock` || path.endsWith('.dist-info/uv_cache.json')) files.delete(path);
    else if (path.endsWith('.dist-info/RECORD'))
      file.bytes = Buffer.from(file.bytes.toString().replace(/^([./]*bin\/|.*\/uv_cache\.json,).*\n/gm, ''));
  }
}

function addLaunchers(files: ArchiveFiles, name: string): void {
  const infos = [...files.keys()].map((path) => /^[^/]+\/([^/]+)-([^-/]+)\.dist-info\/(?=METADATA$)/.exec(path));
  const [folder, , version] = infos.find((found) => found && pythonName(found[1] ?? '') === name) ?? [];
  if (!folder) throw new StationError('install_failed', `uv installed no package ${name}`);
  const scripts = consoleScripts(files.get(`${folder}entry_points.txt`)?.bytes.toString() ?? '');
  const write = (path: string, text: string): unknown =>
    files.set(path, { bytes: Buffer.from(text), executable: false });
  for (const [script, entryPoint] of scripts) write(`bin/${script}.py`, launcher(entryPoint));
  const bin = Object.fromEntries(scripts.map(([script]) => [script, `bin/${script}.py`]));
  write(INSTALLED, JSON.stringify({ name, version, bin }));
}

/** The package and all that it depends on, for the Python that the sandbox runs. */
export function installFromPypi({ name, extras, version }: PackageSpec): Promise<ArchiveFiles> {
  const python = systemProgram('python3');
  if (!python)
    throw new StationError('uv_unusable', "there is no python3 in the system's folders", {
      hint: "install the system's Python",
    });
  return withTempFolder('pypi', async (folder) => {
    const wanted = `${name}${extras}${version === 'latest' ? '' : `==${version}`}`;
    await runInstaller('uv', [...INSTALL, '--python', python, '--target', join(folder, SITE_PACKAGES), wanted], folder);
    const files = readFolder(folder);
    dropScripts(files);
    addLaunchers(files, name);
    return files;
  });
}
