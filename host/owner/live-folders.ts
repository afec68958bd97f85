// The folders in which a station's tools may work live, and what of the station's own they must leave alone there.
import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { liveFolders } from '../../adapters/directories/live.js';
import type { LiveFolders } from '../../station/ports/folders.js';
import type { Following, Home } from '../home/home.js';

/** In a project's node_modules, the station also runs the packages beside its own. */
function installFolders(): string[] {
  const own = fileURLToPath(new URL('../../..', import.meta.url));
  return [/^.*?\/node_modules(?=\/)/.exec(own)?.[0] ?? own, process.execPath];
}

/** Of a repo with a work tree, only git's files and the config root count, since the rest may be the project itself. */
function repoFolders({ url, path, status_remote }: Following): string[] {
  const followed = existsSync(join(url, '.git')) ? [join(url, '.git'), join(url, path)] : [url];
  return [...followed, status_remote?.url ?? ''].filter(isAbsolute);
}

export function liveFoldersOf(home: Home, following: Following): LiveFolders {
  return liveFolders(home.directory, [...installFolders(), ...repoFolders(following)]);
}
