// Does once, for a whole run of the tests, what each of their processes would otherwise do for itself.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { bytecodeOf, EXTERNAL, sqliteAddon } from '../../scripts/bundle-cli.js';
// V8 takes bytecode only from a process with the same flags.
import './flags.js';

/** A module of `dist` as a script can hold it: it still knows where it is. */
function forScript({ path }) {
  const source = readFileSync(path, 'utf8').replaceAll('import.meta.url', JSON.stringify(pathToFileURL(path)));
  // The demo starts a command for each of its steps.
  if (path.endsWith('/demo/shell.js'))
    return { contents: source.replace("'../../cli/main.js'", JSON.stringify(import.meta.resolve('./cached-cli.js'))) };
  return { contents: source };
}

/** The command line, as the source of a function that takes `require`. */
async function bundledCli() {
  const { outputFiles } = await build({
    stdin: {
      contents: `import '../daemon/hurry.js'; import '../../dist/host/commands/program.js';`,
      resolveDir: import.meta.dirname,
    },
    bundle: true,
    write: false,
    platform: 'node',
    external: EXTERNAL,
    supported: { 'dynamic-import': false },
    plugins: [
      sqliteAddon,
      { name: 'dist', setup: (bundler) => bundler.onLoad({ filter: /\/dist\/(host|adapters)\// }, forScript) },
    ],
  });
  return `(function (require) { 'use strict';\n${outputFiles[0].text}})`;
}

export async function prepare(folder) {
  mkdirSync(folder);
  const cli = await bundledCli();
  writeFileSync(join(folder, 'cli.js'), cli);
  writeFileSync(join(folder, 'cli.js.cache'), bytecodeOf(cli, 'cli.js'));
}
