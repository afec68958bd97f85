// Many plugins and long histories. It needs `tofu`.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { openStation } from 'stationmaster';
import { BenchStation, timed } from './bench-station.js';
import { benchFolder } from './fleet-repo.js';

const run = promisify(execFile);
const MAIN = fileURLToPath(new URL('../../dist/host/cli/main.js', import.meta.url));

function tofuApply(cwd, first) {
  const resources = Array.from(
    { length: 1000 },
    (_, index) => `resource "terraform_data" "p${index}" { input = "${index === 0 ? first : 1}" }\n`,
  );
  writeFileSync(join(cwd, 'main.tf'), resources.join(''));
  return timed(() => run('tofu', ['apply', '-auto-approve'], { cwd, maxBuffer: 2 ** 26 }));
}

/** The 99th percentile of calls made one after another until `over` says so. */
async function percentile(client, over) {
  const times = [];
  while (!over(times.length))
    times.push((await timed(async () => assert.equal(await client.call('p0.version'), '1'))).figure);
  return { figure: times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)] };
}

export async function* rows() {
  const folder = benchFolder();
  const stations = {};
  const first = async (plugins) => {
    stations[plugins] = await BenchStation.following(folder, plugins);
    return timed(() => stations[plugins].run('reconcile'));
  };
  let [project, version] = ['', 1];
  const once = { warm_up: 0, rounds: 1 };

  yield {
    name: 'first reconcile of 1,000',
    ours: () => first(1000),
    peer: () => tofuApply((project = mkdtempSync(join(folder, 'tofu-'))), 1),
    peer_name: 'tofu apply',
    warm_up: 0,
    rounds: 3,
    most: 2,
  };
  yield {
    name: 'one change among 1,000',
    ours: () => stations[1000].reconcileOneChange(),
    peer: () => tofuApply(project, ++version),
    peer_name: 'tofu apply',
    warm_up: 1,
    rounds: 5,
    most: 0.4,
  };
  yield {
    name: 'first reconcile of 10,000',
    ours: () => first(10_000),
    peer: () => first(1000),
    peer_name: 'of 1,000',
    ...once,
    most: 12,
  };

  // Variables such as NODE_EXTRA_CA_CERTS slow every start of Node, which would flatter this ratio.
  const bare = (...words) => run(process.execPath, words, { env: {} });
  yield {
    name: 'station status with 1,000 plugins',
    ours: () => bare(MAIN, 'status', '--home', stations[1000].home),
    peer: () => bare('-e', '0'),
    peer_name: 'node -e 0',
    rounds: 11,
    most: 3,
  };

  await first(100);
  const [large, small] = [stations[10_000], stations[100]];
  for (const station of [large, small]) await station.serve();
  yield {
    name: 'webhook to serving among 10,000',
    ours: () => large.webhookToServing(),
    peer: () => small.webhookToServing(),
    peer_name: 'among 100',
    between: () => sleep(1100),
    warm_up: 1,
    rounds: 5,
    most: 1.5,
  };
  for (const seconds of [15, 30, 45]) {
    await sleep(15_000);
    const process = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${large.daemon.child.pid}/status`, 'utf8'))[1];
    yield {
      name: `a daemon with 10,000 plugins, idle for ${seconds} s`,
      figure: process / 1024,
      unit: 'MiB',
      most: 300,
    };
  }
  for (const station of [large, small]) await station.stop();

  const [long, brief] = [
    await BenchStation.following(folder, 10, 10_000),
    await BenchStation.following(folder, 10, 10),
  ];
  for (const station of [long, brief]) await station.run('reconcile');
  yield {
    name: 'a pass with 10,000 commits behind it',
    ours: () => long.reconcileOneChange(),
    peer: () => brief.reconcileOneChange(),
    peer_name: 'with 10',
    warm_up: 1,
    rounds: 5,
    most: 1.5,
  };

  const live = await BenchStation.following(folder, 1);
  await live.serve();
  const client = openStation({ home: live.home });
  const during = async () => {
    let over = false;
    live.fleet.add(1, 1000);
    const pass = live.run('reconcile').finally(() => (over = true));
    return (await Promise.all([percentile(client, () => over), pass]))[0];
  };
  await percentile(client, (calls) => calls === 200);
  yield {
    name: "a call's 99th percentile during a reconcile of 1,000",
    ours: during,
    peer: () => percentile(client, (calls) => calls === 1000),
    peer_name: 'when idle',
    ...once,
    most: 5,
  };
  await client.close();
  await live.stop();
  rmSync(folder, { recursive: true });
}
