// What outside programs make of the daemon's metrics, alerts and unit.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { SYSCALLS } from '../../dist/adapters/sandbox/syscalls.js';
import { serve, served } from '../support/daemon.js';
import { onSmallDisk } from '../support/disk.js';
import { eventually, scratch, story } from '../support/story.js';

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

/** The alerts of the manual that fire if the daemon's metrics go on for 20 minutes as they do from `before` to `after`. */
function firing(t, before, after) {
  const folder = scratch(t);
  writeFileSync(join(folder, 'alerts.yaml'), PAGE.match(/```yaml\n(groups:.*?)```/s)[1]);
  const seriesOf = (text) =>
    new Map([...text.matchAll(/^(station_\S+) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]));
  const start = seriesOf(before);
  const input_series = [...seriesOf(after)].map(([series, value]) => {
    const gain = value - (start.get(series) ?? 0);
    // A time stamp that has moved keeps up with promtool's clock, which starts at 0.
    if (series.includes('timestamp')) return { series, values: `0+${gain > 0 ? 60 : 0}x20` };
    return { series, values: `${value}+${series.includes('_total') ? gain : 0}x20` };
  });
  const promql_expr_test = [{ expr: 'ALERTS{alertstate="firing"}', eval_time: '20m', exp_samples: [] }];
  const file = join(folder, 'test.json');
  writeFileSync(
    file,
    JSON.stringify({ rule_files: ['alerts.yaml'], tests: [{ interval: '1m', input_series, promql_expr_test }] }),
  );
  const [status, stderr] = run('promtool', ['test', 'rules', file]);
  const names = [...stderr.matchAll(/alertname="(\w+)"/g)].map(([, name]) => name).sort();
  assert.equal(status === 0, names.length === 0, stderr);
  return names;
}

test("the manual's alerts are quiet on a healthy daemon, and fire on a full disk and on a refused plugin", async (t) => {
  const { repo, station } = await story(t);
  const disk = await onSmallDisk(t, station, 400);
  if (!disk) return;
  const daemon = await serve(t, station);
  const scrape = async () => (await daemon.get('/metrics')).text();
  const alerts = async () => {
    const before = await scrape();
    await daemon.run('invoke', 'a.version', '--input', `"${'x'.repeat(100_000)}"`);
    await daemon.polls(2);
    return firing(t, before, await scrape());
  };
  assert.deepEqual(await alerts(), []);
  await daemon.passed(repo.manifest('a', 'bad').commit());
  assert.deepEqual(await alerts(), ['StationPluginUnwell']);
  disk.fill();
  await eventually(async () => (await daemon.run('invoke', 'a.version')).error);
  assert.deepEqual(await alerts(), ['StationCallsFail', 'StationDiskLow', 'StationPluginUnwell', 'StationUnready']);
});

const skip = spawnSync('systemd-analyze', ['--version']).error && 'systemd-analyze is not installed';
test('systemd accepts the unit', { skip }, () => {
  assert.deepEqual(run('systemd-analyze', ['verify', at('packaging/station.service')]), [0, '']);
});

test('the unit allows each system call that the sandbox makes or lets a process make', { skip }, () => {
  const expand = (name) => {
    if (!name.startsWith('@')) return name;
    const { stdout } = spawnSync('systemd-analyze', ['syscall-filter', name], { encoding: 'utf8' });
    return stdout.match(/(?<=^ +)[@\w-]+$/gm).flatMap(expand);
  };
  const lines = readFileSync(at('packaging/station.service'), 'utf8').match(/(?<=^SystemCallFilter=).*/gm);
  const allowed = lines.flatMap((line) => line.split(' ')).flatMap(expand);
  assert.deepEqual(
    Object.keys(SYSCALLS).filter((name) => !allowed.includes(name)),
    [],
  );
});
