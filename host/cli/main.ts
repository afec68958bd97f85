#!/usr/bin/env node
// The `station` program. It runs the scripts that `scripts/bundle-cli.js` has made of `host/commands`, with their bytecode,
// since loading and compiling the modules would take longer than most commands do. So would starting Node's loader of ES
// modules, which is why this folder is CommonJS.
import fs = require('node:fs');
import path = require('node:path');
import url = require('node:url');
import vm = require('node:vm');

// Node's own bytecode fits only the default flags, so what nearly every command needs of Node is loaded first.
for (const name of [
  'node:child_process',
  'node:crypto',
  'node:fs/promises',
  'node:os',
  'node:perf_hooks',
  './flags.js',
])
  require(name);

type Chunk = (load: (name: string) => unknown, module: { exports: unknown }, distUrl: string) => void;

const dist = path.join(__dirname, '../../');
const distUrl = url.pathToFileURL(dist).href;
/** Bytecode fits only the Node and the kind of machine that made it. */
const bytecode = `${dist}cli/${process.version}-${process.platform}-${process.arch}`;
const hasBytecode = fs.existsSync(bytecode);
const chunks = new Map<string, { exports: unknown }>();

function load(name: string): unknown {
  if (!name.startsWith('./')) return require(name);
  let chunk = chunks.get(name);
  if (!chunk) {
    chunks.set(name, (chunk = { exports: {} }));
    const cachedData = hasBytecode ? fs.readFileSync(`${bytecode}/${name}.bin`) : undefined;
    const script = new vm.Script(fs.readFileSync(`${dist}cli/${name}`, 'utf8'), { filename: name, cachedData });
    (script.runInThisContext() as Chunk)(load, chunk, distUrl);
  }
  return chunk.exports;
}

load('./program.js');
