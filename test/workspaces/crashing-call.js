// Owns a home and makes one tool call, and is killed as by kill -9 just before or after the database's Nth commit.
import Database from 'better-sqlite3';
import { homeAt } from '../../dist/host/home/home.js';
import { lockHome } from '../../dist/host/owner/lock.js';
import { perform } from '../../dist/host/owner/operations/operations.js';
import { Owner } from '../../dist/host/owner/owner.js';

const [directory, point, request] = process.argv.slice(2);
const home = homeAt(directory);
const owner = new Owner(home, await lockHome(home, () => {}));

let passed = 0;
const pass = () => ++passed === Number(point) && process.kill(process.pid, 'SIGKILL');
const statement = Object.getPrototypeOf(new Database(':memory:').prepare('SELECT 1'));
const { run } = statement;
statement.run = function (...parameters) {
  if (this.source === 'COMMIT') pass();
  const result = run.apply(this, parameters);
  if (this.source === 'COMMIT') pass();
  return result;
};

const context = { asker: { via: 'cli', name: 'test' }, signal: new AbortController().signal, emit() {} };
await perform(owner, 'tools_call', JSON.parse(request), context);
await owner.close();
