// Preloaded into a station: kills it, as kill -9 does, just before its Nth write to the database or the git mirror.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import Database from 'better-sqlite3';

let left = Number(process.env.CRASH_AT);
function write() {
  if (--left === 0) process.kill(process.pid, 'SIGKILL');
}

const statement = Object.getPrototypeOf(new Database(':memory:').prepare('SELECT 1'));
const { run } = statement;
statement.run = function (...parameters) {
  if (!this.database.memory && !/^(BEGIN|SAVEPOINT|RELEASE)/.test(this.source)) write();
  return run.apply(this, parameters);
};

const { writeFile } = fs.promises;
fs.promises.writeFile = (...parameters) => {
  // isomorphic-git calls it once with nothing, to see whether it gives a promise.
  if (parameters.length > 0) write();
  return writeFile(...parameters);
};
syncBuiltinESMExports();
