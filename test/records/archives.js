// Archives of the test server that also hold packages.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { extract } from 'tar';
import { archiveOf, serverArchive } from '../servers/runtime-server.js';

export const npmPackage = (folder, version, { name = folder.split('/node_modules/').at(-1), code = '' } = {}) => ({
  [`node_modules/${folder}/package.json`]: JSON.stringify({ name, version }),
  [`node_modules/${folder}/index.js`]: code,
});

export const pythonPackage = (name, version, code = '') => ({
  [`site-packages/${name}-${version}.dist-info/METADATA`]: `Name: ${name}\nVersion: ${version}\n`,
  [`site-packages/${name}-${version}.dist-info/RECORD`]: `${name}/__init__.py,,\r\n`,
  [`site-packages/${name}/__init__.py`]: code,
});

/** Each of `packages` gives texts by their paths. */
export const archiveWith = (...packages) =>
  archiveOf((cwd) => {
    extract({ cwd, sync: true }).end(serverArchive());
    for (const [path, text] of packages.flatMap(Object.entries)) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), text);
    }
    return readdirSync(cwd);
  });
