// The web page on a station of 10,000 plugins and a million calls, beside one of 100 and 10,000. It needs `chromium`.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { chromium } from 'playwright-core';
import { homeAt } from '../../dist/host/home/home.js';
import { Store } from '../../dist/station/store/store.js';
import { cli } from '../support/cli.js';
import { BenchStation, timed } from './bench-station.js';
import { benchFolder } from './fleet-repo.js';

/** All within the last 23 hours, each with one effect. Half are of p0, one in 50 has failed, and 50 users share them. */
function addCalls(home, calls, plugins) {
  const store = Store.open(homeAt(home).database);
  store.transaction(() => {
    store.run(`WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${calls})
      INSERT INTO invocations (id, state, command, plugin, generation, sha256, allocation, config_commit, caller, started_at, ended_at, input, output)
      SELECT lower(hex(randomblob(16))), iif(n % 50, 'succeeded', 'failed'), plugin || '.version', plugin, 1, hex(zeroblob(32)), 'default',
        hex(zeroblob(20)), 'user:u' || (n / 7 % 50), at, at, json_quote(hex(zeroblob(50))), json_quote(hex(zeroblob(50)))
      FROM (SELECT n, iif(n % 2, 'p0', 'p' || (n / 2 % ${plugins})) AS plugin,
        strftime('%Y-%m-%dT%H:%M:%fZ', unixepoch() - 82800.0 * (${calls} - n) / ${calls}, 'unixepoch') AS at FROM numbers)`);
    store.run(`INSERT INTO effects SELECT id, 1, 'read', 'a.txt', 10, 'done', NULL FROM invocations`);
  });
  store.close();
}

async function stationWith(browser, folder, plugins, calls) {
  const station = await BenchStation.following(folder, plugins);
  await station.run('reconcile');
  addCalls(station.home, calls, plugins);
  await station.serve();
  const page = await browser.newPage();
  await page.goto((await cli(['ui', '--json'], { home: station.home })).json.url);
  await page.locator('.shell').waitFor();
  return Object.assign(station, { page });
}

/** From the change of address until nothing on the page is loading. */
async function openView({ page }, path) {
  const open = async (hash) => {
    await page.evaluate(async (address) => {
      await new Promise(
        (changed) => (addEventListener('hashchange', changed, { once: true }), (location.hash = address)),
      );
      do await new Promise((wake) => setTimeout(wake, 2));
      while (document.querySelector('.loading, [aria-busy=true]'));
      if (document.querySelector('[role=alert]')) throw new Error(document.querySelector('[role=alert]').textContent);
    }, `#/${hash}`);
  };
  await open('nowhere');
  return timed(() => open(path));
}

export async function* rows() {
  const folder = benchFolder();
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  const [large, small] = [
    await stationWith(browser, folder, 10_000, 1_000_000),
    await stationWith(browser, folder, 100, 10_000),
  ];
  const compared = (name, work) => ({
    name,
    ours: () => work(large),
    peer: () => work(small),
    peer_name: 'a hundredth of that',
    warm_up: 1,
    rounds: 5,
    most: 10,
  });

  const hoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString();
  for (const [name, path] of Object.entries({
    'the overview': '',
    'a search of the plugins': 'plugins?search=p9',
    'the busiest plugin': 'plugins/p0',
    'the latest calls': 'calls',
    "a rare plugin's calls": 'calls?plugin=p42',
    "one user's failed calls": 'calls?caller=u7&state=failed',
    'the calls of an hour': `calls?since=${hoursAgo(13)}&until=${hoursAgo(12)}`,
    'two wide filters that no call meets together': 'calls?plugin=p0&state=failed',
  }))
    yield compared(`the page, ${name}`, (station) => openView(station, path));
  for (const [name, path] of Object.entries({ 'the overview': '', 'the history': 'history', 'the fleet': 'fleet' }))
    yield compared(`the page, ${name} after a commit`, async (station) => {
      await openView(station, 'inbox');
      await station.reconcileOneChange();
      return openView(station, path);
    });

  await browser.close();
  for (const station of [large, small]) await station.stop();
  rmSync(folder, { recursive: true });
}
