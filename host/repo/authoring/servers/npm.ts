// Installs a package with the user's own npm, whose settings choose the registry. No code of the package runs.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../../../../adapters/fallible.js';
import { StationError } from '../../../../schemas/errors.js';
import { withTempFolder } from '../../../temp-folder.js';
import { readFolder, type ArchiveFiles } from './archive.js';
import { runInstaller } from './installer.js';
import type { PackageSpec } from './package-spec.js';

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

const npm = (cwd: string, args: string[]): Promise<string> => runInstaller('npm', [...args, '--prefix', cwd], cwd);

/** What the registry says of the package's name and programs, as a package.json. */
export function npmPackageFile({ name, version }: PackageSpec): Promise<Buffer> {
  return withTempFolder('npm', async (folder) => {
    const answer = await npm(folder, [
      'view',
      `${name}@${version}`,
      'name',
      'version',
      'bin',
      '--json',
      '--no-update-notifier',
    ]);
    // A range gives every version that matches.
    const found = [parseJson(answer)].flat().at(-1);
    if (!found) throw new StationError('install_failed', `npm knows no version ${version} of ${name}`);
    return Buffer.from(JSON.stringify(found));
  });
}

/** The package and all that it depends on, under node_modules/. */
export function installFromNpm({ name, version }: PackageSpec): Promise<ArchiveFiles> {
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
