// Bundles the command line into `dist/cli`, which `host/cli/main.ts` imports as `#cli`. Node spends about a millisecond on
// each module that it loads, and a command needs hundreds. What a command imports on demand stays in files of its own.
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const out = join(root, 'dist/cli');

/** The packages that most commands load, with the names of their licences. The others stay in node_modules. */
export const BUNDLED = { commander: 'LICENSE', ignore: 'LICENSE-MIT', 'lru-cache': 'LICENSE.md', yaml: 'LICENSE' };
const { dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
export const EXTERNAL = ['#jco*', ...Object.keys(dependencies).filter((name) => !(name in BUNDLED))];

/** Modules find workers, programs and data by paths from their own place in `dist`. */
function keepingItsPlace({ path }) {
  const place = `new URL(${JSON.stringify(relative(out, path))}, import.meta.url).href`;
  return { contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', place) };
}

if (process.argv[1] === import.meta.filename) {
  rmSync(out, { recursive: true, force: true });
  await build({
    absWorkingDir: root,
    entryPoints: ['dist/host/cli/program.js'],
    outdir: out,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    external: EXTERNAL,
    // The bundled CommonJS packages require Node's own modules.
    banner: {
      js: `import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);`,
    },
    plugins: [
      { name: 'places', setup: (bundler) => bundler.onLoad({ filter: /\/dist\/(host|adapters)\// }, keepingItsPlace) },
    ],
  });
  for (const [name, licence] of Object.entries(BUNDLED))
    cpSync(join(root, 'node_modules', name, licence), join(out, `LICENSE-${name}`));
}
