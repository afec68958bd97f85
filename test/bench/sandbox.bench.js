// From asking for /bin/true to its end, with the same folders open to it on both sides. It needs `bwrap`.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PROCESS_ENV as env } from '../../dist/adapters/sandbox/environment.js';
import { workDirectories } from '../../dist/adapters/directories/work.js';
import { openSandbox } from '../../dist/adapters/sandbox/sandbox.js';
import { PROCESS_LIMITS as limits } from '../../dist/schemas/limits.js';

export async function* rows() {
  const cwd = mkdtempSync(join(tmpdir(), 'station-bench-'));
  const system = ['/usr', '/bin', '/lib', '/lib64'].flatMap((path) => ['--ro-bind-try', path, path]);
  const flags = ['--unshare-all', '--die-with-parent', '--new-session', '--dev', '/dev', '--bind', cwd, cwd, ...system];
  const peer = async () =>
    assert.deepEqual(await once(spawn('bwrap', [...flags, '/bin/true'], { cwd }), 'exit'), [0, null]);
  for (const [name, prestart, row] of [
    ['confined start, launcher ready', true, { most: 1, between: () => sleep(200) }],
    ['confined start, no launcher ready', false, {}],
  ]) {
    const sandbox = openSandbox(workDirectories(`${cwd}/homes`), { prestart });
    const ours = async () => {
      const { ended } = await sandbox.spawn({
        argv: ['/bin/true'],
        env,
        cwd: { path: cwd, writable: true },
        read: [],
        limits,
      });
      assert.equal((await ended).code, 0);
    };
    yield { name, ours, peer, peer_name: 'bubblewrap', rounds: 31, ...row };
    await sandbox.close();
  }
  rmSync(cwd, { recursive: true });
}
