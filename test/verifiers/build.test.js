import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { sha256 } from '../../dist/schemas/digest.js';
import { scratch } from '../support/story.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const OUTPUT = 'examples/station-config/verifiers';

test('a build in another folder gives the bytes that the example holds and pins', (t) => {
  const copy = scratch(t);
  for (const path of ['package.json', 'tsconfig.json', 'verifiers', 'scripts/build-verifiers.js']) {
    cpSync(join(root, path), join(copy, path), { recursive: true });
  }
  symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
  execFileSync(process.execPath, [join(copy, 'scripts/build-verifiers.js')], { cwd: tmpdir() });

  const built = readdirSync(join(copy, OUTPUT));
  assert.deepEqual(built, ['build.js', 'performance.js', 'provenance.js', 'regression.js', 'replay.js', 'runtime.js']);
  // `npm test` rebuilds the example's files first, so only their pins can show that the committed ones are stale.
  const pins = readdirSync(join(root, OUTPUT))
    .filter((name) => name.endsWith('.yaml'))
    .map((name) => readFileSync(join(root, OUTPUT, name), 'utf8'))
    .join('');
  for (const name of built) {
    const text = readFileSync(join(copy, OUTPUT, name), 'utf8');
    assert.equal(text, readFileSync(join(root, OUTPUT, name), 'utf8'));
    assert.ok(pins.includes(sha256(text)), `${name} changed: run \`station pin examples/station-config\``);
  }
});
