// What outside programs make of the daemon's metrics, alerts and unit.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { served } from '../support/daemon.js';
import { scratch } from '../support/story.js';

const at = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const PAGE = readFileSync(at('docs/reference/daemon.md'), 'utf8');

function run(program, words, input) {
  const { error, status, stderr } = spawnSync(program, words, { input, encoding: 'utf8' });
  assert.ifError(error);
  return [status, stderr];
}

test('promtool accepts the metrics, and the manual lists each', async (t) => {
  const { daemon } = await served(t);
  await daemon.run('invoke', 'a.version');
  const text = await (await daemon.get('/metrics')).text();
  assert.deepEqual(run('promtool', ['check', 'metrics'], text), [0, '']);
  assert.notEqual(run('promtool', ['check', 'metrics'], text.replaceAll('_total', ''))[0], 0);
  for (const [, name] of text.matchAll(/^# TYPE (\w+)/gm)) assert.ok(PAGE.includes(`| \`${name}\``), name);
});

test("promtool accepts the manual's alerts", (t) => {
  const file = join(scratch(t), 'alerts.yaml');
  writeFileSync(file, PAGE.match(/```yaml\n(groups:.*?)```/s)[1]);
  assert.deepEqual(run('promtool', ['check', 'rules', file]), [0, '']);
});

const skip = spawnSync('systemd-analyze', ['--version']).error && 'systemd-analyze is not installed';
test('systemd accepts the unit', { skip }, () => {
  assert.deepEqual(run('systemd-analyze', ['verify', at('packaging/station.service')]), [0, '']);
});
