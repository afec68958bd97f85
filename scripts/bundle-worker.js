// Bundles the program of the runtimes' worker threads into one script. A thread would take longer to import its
// modules, and Node never closes the files that a terminated thread was importing.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { copyLicences, keepingItsPlace, root } from './bundle-cli.js';

const LOADER = '@jitl/quickjs-wasmfile-release-sync/emscripten-module';
const out = join(root, 'dist/adapters/runtimes');

await build({
  absWorkingDir: root,
  entryPoints: [join(out, 'worker.js')],
  outfile: join(out, 'worker.cjs'),
  bundle: true,
  platform: 'node',
  external: ['#jco*'],
  // Emscripten's ES module would need `import.meta`.
  alias: { [LOADER]: createRequire(import.meta.url).resolve(LOADER) },
  banner: { js: `'use strict';\nconst distUrl = new URL('../../', require('node:url').pathToFileURL(__filename));` },
  plugins: [{ name: 'places', setup: (bundler) => bundler.onLoad({ filter: /\/dist\/adapters\// }, keepingItsPlace) }],
});
copyLicences(out, {
  '@jitl/quickjs-ffi-types': 'LICENSE',
  '@jitl/quickjs-wasmfile-release-sync': 'LICENSE',
  'lru-cache': 'LICENSE.md',
  'quickjs-emscripten-core': 'LICENSE',
});
