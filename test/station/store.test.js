import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { MIGRATIONS } from '../../dist/station/store/format.js';
import { tryLock } from '../../dist/station/store/lock.js';
import { Store } from '../../dist/station/store/store.js';
import { scratch } from '../support/story.js';

test('a reopened database is still WAL with full sync', (t) => {
  const path = join(scratch(t), 'db');
  Store.open(path).close();
  const store = Store.open(path);
  assert.deepEqual([store.values('PRAGMA journal_mode'), store.values('PRAGMA synchronous')], [['wal'], [2]]);
  store.close();
});

test('a newer format is refused, by owner and reader, and left untouched', (t) => {
  const path = join(scratch(t), 'db');
  const store = Store.open(path);
  store.run(`PRAGMA user_version = ${MIGRATIONS.length + 1}`);
  store.close();
  const before = readFileSync(path);
  assert.throws(() => Store.open(path), { code: 'format_too_new' });
  assert.throws(() => Store.read(path), { code: 'format_too_new' });
  assert.deepEqual(readFileSync(path), before);
});

test('a lock has one holder at a time', (t) => {
  const path = join(scratch(t), 'lock');
  const release = tryLock(path);
  assert.equal(tryLock(path), undefined);
  release();
  const again = tryLock(path);
  assert.ok(again);
  again();
});
