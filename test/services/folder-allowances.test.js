import assert from 'node:assert/strict';
import { test } from 'node:test';
import { narrowService } from '../../dist/schemas/allowances.js';

const reading = (path) => ({ kind: 'Service', id: 'compiler', toolchain: { read: [path] } });
const keptOf = (path) => narrowService(reading(path), [reading('/opt/compiler')]).toolchain.read;

test('a folder does not cover a path that leaves it through ..', () => {
  assert.deepEqual(keptOf('/opt/compiler/../../etc'), []);
  assert.deepEqual(keptOf('/opt/compiler/lib'), ['/opt/compiler/lib']);
});
