// Bundles the command line into `dist/cli`, as scripts that `host/cli/main.ts` runs, each with its bytecode. What a command
// imports on demand stays in scripts of its own.
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build, transform } from 'esbuild';

export const root = fileURLToPath(new URL('..', import.meta.url));
const out = join(root, 'dist/cli');

/**
 * The packages that most commands load, and those that a script cannot require because they are only ES modules, with the
 * names of their licences. The others stay in node_modules.
 */
const BUNDLED = {
  '@agentclientprotocol/sdk': 'LICENSE',
  'better-sqlite3': 'LICENSE',
  commander: 'LICENSE',
  ignore: 'LICENSE-MIT',
  jose: 'LICENSE.md',
  'lru-cache': 'LICENSE.md',
  yaml: 'LICENSE',
  zod: 'LICENSE',
};
const { dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const SQLITE_ADDON = 'better-sqlite3/build/Release/better_sqlite3.node';
export const EXTERNAL = ['#jco*', SQLITE_ADDON, ...Object.keys(dependencies).filter((name) => !(name in BUNDLED))];

/** Modules find workers, programs and data by paths from their own place in `dist`. */
export function keepingItsPlace({ path }) {
  const place = `new URL(${JSON.stringify(relative(join(root, 'dist'), path))}, distUrl).href`;
  return { contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', place) };
}

/** The YAML parser asks the environment at each token whether to print it, and such a lookup is slow. */
function withoutTokenLog({ path }) {
  return { contents: readFileSync(path, 'utf8').replace('node_process.env.LOG_TOKENS', 'false') };
}

/** better-sqlite3 would look for its addon beside the bundle. package.json pins its version, so that the two fit. */
export const sqliteAddon = {
  name: 'sqlite',
  setup: (bundler) =>
    bundler.onLoad({ filter: /\/node_modules\/bindings\// }, () => ({
      contents: `module.exports = () => require('${SQLITE_ADDON}');`,
    })),
};

/** Of every function, and not only of those that run at the start. V8 takes it only from a process with the same flags. */
export function bytecodeOf(source, filename) {
  setFlagsFromString('--no-lazy');
  const script = new Script(source, { filename });
  setFlagsFromString('--lazy');
  return script.createCachedData();
}

/** `packages` has the name of each bundled package's licence. */
export function copyLicences(folder, packages) {
  for (const [name, licence] of Object.entries(packages))
    cpSync(join(root, 'node_modules', name, licence), join(folder, `LICENSE-${name.replace('/', '-')}`));
}

if (process.argv[1] === import.meta.filename) {
  cpSync(join(root, 'host/cli/package.json'), join(root, 'dist/host/cli/package.json'));
  await import('../dist/host/cli/flags.js');
  // Only ES modules can be split, so each is made a script afterwards.
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: ['dist/host/commands/program.js'],
    outdir: out,
    write: false,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    external: EXTERNAL,
    plugins: [
      sqliteAddon,
      {
        name: 'yaml',
        setup: (bundler) => bundler.onLoad({ filter: /\/yaml\/dist\/parse\/parser\.js$/ }, withoutTokenLog),
      },
      { name: 'places', setup: (bundler) => bundler.onLoad({ filter: /\/dist\/(host|adapters)\// }, keepingItsPlace) },
    ],
  });
  const bytecode = join(out, `${process.version}-${process.platform}-${process.arch}`);
  rmSync(out, { recursive: true, force: true });
  mkdirSync(bytecode, { recursive: true });
  for (const { path, text } of outputFiles) {
    const { code } = await transform(text, {
      format: 'cjs',
      minifyWhitespace: true,
      lineLimit: 200,
      sourcefile: 'chunk.mjs',
      supported: { 'dynamic-import': false },
    });
    const source = `(function (require, module, distUrl) { 'use strict';\n${code}})`;
    writeFileSync(path, source);
    writeFileSync(join(bytecode, `${basename(path)}.bin`), bytecodeOf(source, `./${basename(path)}`));
  }
  copyLicences(out, BUNDLED);
}
