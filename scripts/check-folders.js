// Part of `npm run lint`: refuses a cycle of imports between the subfolders of any folder, which oxlint cannot see.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const SOURCE = ['schemas', 'station', 'reconciler', 'adapters', 'verifiers', 'host', 'ui'];
const IMPORT = /(?:from |import\(|import )'(\.[^']+)'/g;

/** For each folder, the sibling folders that it imports, each with one file that does so. */
const imports = new Map();

for (const top of SOURCE.filter(existsSync)) {
  for (const name of readdirSync(top, { recursive: true }).filter((path) => /\.tsx?$/.test(path))) {
    const file = posix.join(top, name);
    for (const [, specifier] of readFileSync(file, 'utf8').matchAll(IMPORT)) {
      const [from, to] = [file, posix.join(posix.dirname(file), specifier)].map((path) => path.split('/').slice(0, -1));
      const depth = from.findIndex((part, index) => part !== to[index]);
      if (depth < 0 || depth >= to.length) continue;
      const [importer, imported] = [from, to].map((parts) => parts.slice(0, depth + 1).join('/'));
      imports.set(importer, (imports.get(importer) ?? new Map()).set(imported, file));
    }
  }
}

const checked = new Set();

function check(folder, trail) {
  if (trail.includes(folder)) {
    const cycle = [...trail.slice(trail.indexOf(folder)), folder];
    const steps = cycle.slice(1).map((next, index) => `\n  ${imports.get(cycle[index]).get(next)} imports ${next}/`);
    console.error(`These folders import each other in a cycle:${steps.join('')}`);
    process.exitCode = 1;
  } else if (!checked.has(folder)) {
    checked.add(folder);
    for (const next of imports.get(folder)?.keys() ?? []) check(next, [...trail, folder]);
  }
}

for (const folder of imports.keys()) check(folder, []);
