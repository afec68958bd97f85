// The daemon's own poll, in this process, against git's way of asking the same question.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { promisify } from 'node:util';
import { lockHome } from '../../dist/host/owner/lock.js';
import { Loop } from '../../dist/host/serve/daemon/loop.js';
import { homeAt } from '../../dist/host/home/home.js';
import { Owner } from '../../dist/host/owner/owner.js';
import { BenchStation } from './bench-station.js';
import { benchFolder } from './fleet-repo.js';

export async function* rows() {
  const folder = benchFolder();
  const station = await BenchStation.following(folder, 100);
  const home = homeAt(station.home);
  const owner = new Owner(home, await lockHome(home, () => {}));
  const loop = new Loop(owner, () => {});
  await owner.passes.request({ signal: new AbortController().signal, emit() {} });
  const peer = () => promisify(execFile)('git', ['ls-remote', station.fleet.repo.directory]);
  yield {
    name: 'an idle poll',
    ours: async () => assert.equal(await loop.poll(), 'idle'),
    peer,
    peer_name: 'git ls-remote',
    rounds: 101,
    most: 1,
  };
  await owner.close();
  rmSync(folder, { recursive: true });
}
