// A station on a FleetRepo, driven as its users drive it: by whole processes.
import assert from 'node:assert/strict';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { homeAt } from '../../dist/host/home/home.js';
import { Registry } from '../../dist/station/registry/registry.js';
import { Store } from '../../dist/station/store/store.js';
import { cli, start } from '../support/cli.js';
import { FleetRepo } from './fleet-repo.js';

export async function timed(work) {
  const began = performance.now();
  await work();
  return { figure: performance.now() - began };
}

export class BenchStation {
  /** It has followed a repo of so many plugins and commits, and not yet reconciled. */
  static async following(parent, plugins, commits = 0) {
    const folder = mkdtempSync(join(parent, 'station-'));
    const station = Object.assign(new BenchStation(), {
      fleet: new FleetRepo(folder, plugins),
      home: join(folder, 'home'),
    });
    if (commits > 0) station.fleet.change(commits);
    await station.run('follow', station.fleet.repo.directory, '--name', 'bench');
    return station;
  }

  async run(...words) {
    const { code, stderr } = await cli(words, { home: this.home });
    assert.equal(code, 0, stderr.slice(-1000));
  }

  reconcileOneChange() {
    this.fleet.change();
    return timed(() => this.run('reconcile'));
  }

  async serve() {
    const words = ['serve', '--listen', '0', '--schedule', '0 0 29 2 *'];
    this.daemon = start(words, { home: this.home, env: { STATION_WEBHOOK_SECRET: 'bench' } });
    while (!this.daemon.seen.stdout.includes('\n')) await sleep(20);
    this.address = JSON.parse(this.daemon.seen.stdout.split('\n')[0]).address;
    await this.run('reconcile');
  }

  /** From the forge's push event until the new version is what a call would get. */
  async webhookToServing() {
    const version = this.fleet.change();
    const store = Store.read(homeAt(this.home).database);
    const result = await timed(async () => {
      const headers = { 'x-gitlab-event': 'Push Hook', 'x-gitlab-token': 'bench', 'content-type': 'application/json' };
      assert.ok(
        (await fetch(`${this.address}/webhook`, { method: 'POST', headers, body: '{"ref":"refs/heads/main"}' })).ok,
      );
      while (new Registry(store).serving('p0').manifest.version !== version) await sleep(2);
    });
    store.close();
    while (!this.daemon.seen.stdout.includes(`to ${version} (`)) await sleep(20);
    return result;
  }

  async stop() {
    this.daemon.child.kill();
    await this.daemon.done;
  }
}
