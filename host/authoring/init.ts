import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onDisk, repositoryTop } from '../../adapters/git/directory.js';
import { StationError } from '../../schemas/errors.js';

/** The example is the one copy of the standard judges. */
const EXAMPLE = fileURLToPath(new URL('../../../examples/station-config', import.meta.url));

/** A repository may well have its own of these. */
const COURTESIES = ['.gitattributes', 'README.md'];

export interface Scaffold {
  written: string[];
  /** Files that were there already, and are as they were. */
  kept: string[];
  repository_created: boolean;
}

function exampleFiles(folder: string): string[] {
  return fs
    .readdirSync(join(EXAMPLE, folder))
    .sort()
    .map((name) => `${folder}/${name}`);
}

function copyExample(dir: string): Omit<Scaffold, 'repository_created'> {
  const taken = (path: string): boolean => fs.lstatSync(join(dir, path), { throwIfNoEntry: false }) !== undefined;
  const config = ['station.yaml', ...exampleFiles('contracts'), ...exampleFiles('verifiers')];
  const clash = config.find(taken);
  if (clash)
    throw new StationError('file_exists', `${join(dir, clash)} already exists`, {
      hint: 'nothing was written; choose another directory, or check this one with `station validate`',
    });
  const kept = COURTESIES.filter(taken);
  const written = [...COURTESIES.filter((path) => !kept.includes(path)), ...config];
  for (const path of written) fs.mkdirSync(dirname(join(dir, path)), { recursive: true });
  // Written afresh rather than copied: an installed package may be read-only, and a copy would be too.
  for (const path of written) fs.writeFileSync(join(dir, path), fs.readFileSync(join(EXAMPLE, path)), { flag: 'wx' });
  return { written, kept };
}

export async function init(dir: string): Promise<Scaffold> {
  const files = onDisk(() => copyExample(dir));
  if (repositoryTop(fs.realpathSync(dir))) return { ...files, repository_created: false };
  const git = await import('isomorphic-git');
  await git.init({ fs, dir, defaultBranch: 'main' });
  // isomorphic-git assumes the poorest file system, under which git on Linux would miss real changes.
  const assumptions = process.platform === 'linux' ? ['core.filemode', 'core.symlinks', 'core.ignorecase'] : [];
  for (const path of assumptions) await git.setConfig({ fs, dir, path, value: undefined });
  return { ...files, repository_created: true };
}
