// Installs a package with the user's own npm, whose settings choose the registry. No code of the package runs.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { clip } from '../../../schemas/text.js';
import { withTempFolder } from '../../temp-folder.js';
import { readFolder, type ArchiveFiles } from './archive.js';

interface PackageSpec {
  name: string;
  /** Exact in a manifest. On the command line it may be a tag. */
  version: string;
}

/** --ignore-scripts alone does not stop the `prepare` script of a dependency that comes from elsewhere. */
const REFUSED_ORIGINS = ['allow-git', 'allow-remote', 'allow-file', 'allow-directory'];

/** Settings that shape the tree are spelt out, so that it does not depend on who installs it. */
const INSTALL = [
  'install',
  '--ignore-scripts',
  ...REFUSED_ORIGINS.map((setting) => `--${setting}=none`),
  '--global=false',
  '--install-strategy=hoisted',
  '--include=optional',
  '--include=peer',
  '--legacy-peer-deps=false',
  '--no-bin-links',
  '--no-package-lock',
  '--no-audit',
  '--no-fund',
  '--no-update-notifier',
  '--loglevel=error',
];

export function parseSpec(text: string): PackageSpec {
  const [, name, version = 'latest'] = /^npm:((?:@[\w.-]+\/)?\w[\w.-]*)(?:@(\w[\w.+-]*))?$/.exec(text) ?? [];
  if (name) return { name, version };
  throw new StationError('usage', `${clip(text, 200)} names no package`, {
    hint: 'write npm:NAME@VERSION, with an exact version or a tag',
  });
}

function npm(cwd: string, args: string[]): Promise<string> {
  return new Promise((resolve, reject) =>
    execFile('npm', [...args, '--prefix', cwd], { cwd, timeout: LIMITS.install_ms }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (error.code === 'ENOENT') return reject(new StationError('npm_unusable', 'there is no npm on the PATH'));
      const lines = stderr.split('\n').map((line) => line.replace(/^npm error/, '').trim());
      const errors = lines.filter((line) => line && !line.startsWith('A complete log')).slice(0, 3);
      const reason = error.killed ? `timed out after ${LIMITS.install_ms} ms` : errors.join('; ');
      const code = /\bEALLOW[A-Z]+\b/.test(stderr) ? 'dependency_refused' : 'install_failed';
      reject(new StationError(code, clip(`npm failed: ${reason}`, LIMITS.error_chars)));
    }),
  );
}

/** The package and all that it depends on, under node_modules/. */
export function install({ name, version }: PackageSpec): Promise<ArchiveFiles> {
  return withTempFolder('npm', async (folder) => {
    if ((await npm(folder, ['config', 'get', ...REFUSED_ORIGINS])).includes('=undefined'))
      throw new StationError('npm_unusable', 'this npm is too old to refuse git, file and URL dependencies');
    writeFileSync(join(folder, 'package.json'), JSON.stringify({ dependencies: { [name]: version } }));
    await npm(folder, INSTALL);
    const files = readFolder(folder);
    files.delete('package.json');
    return files;
  });
}
