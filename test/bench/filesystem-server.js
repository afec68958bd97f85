// The official filesystem server, as this project's own install has it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { create } from 'tar';

export const TOP = fileURLToPath(new URL('../..', import.meta.url));
export const FILESYSTEM = 'node_modules/@modelcontextprotocol/server-filesystem';

/** The installed package and all that it depends on, so that both sides run the same bytes. */
export function packFilesystemServer(file) {
  const { packages } = JSON.parse(readFileSync(join(TOP, 'package-lock.json'), 'utf8'));
  const find = (from, name) => {
    const path = join(from, 'node_modules', name);
    return path in packages || from === '.' ? path : find(join(from, '..'), name);
  };
  const needed = new Set([FILESYSTEM]);
  for (const path of needed) for (const name in packages[path].dependencies) needed.add(find(path, name));
  const roots = [...needed].filter(
    (path) =>
      !needed.has(path.replace(/\/node_modules\/(@[^/]+\/)?[^/]+$/, '')) || path.lastIndexOf('node_modules') === 0,
  );
  create({ cwd: TOP, file, gzip: true, sync: true, filter: (_, stats) => !stats.isSymbolicLink() }, roots);
  return readFileSync(file);
}
