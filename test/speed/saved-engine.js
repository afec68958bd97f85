// Gives each station the JavaScript engine that `prepare.js` metered, in place of metering it again.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize } from 'node:v8';
import { Pool } from '../../dist/adapters/workers/pool.js';

const FILE = join(process.env.STATION_TEST_CACHE, 'engine');

function savedEngine() {
  const { bytes, initialBytes } = deserialize(readFileSync(FILE));
  return { module: new WebAssembly.Module(bytes), initialBytes };
}

let engine;
const run = Reflect.get(Pool.prototype, 'run');
Pool.prototype.run = async function (lane, task, caller) {
  return task.job.kind === 'compile_engine' ? (engine ??= savedEngine()) : run.call(this, lane, task, caller);
};
