// Root and an ordinary user meet different checks in the kernel, so the guards are tested as both.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { PROCESS_ENV } from '../../dist/adapters/sandbox/environment.js';

const NOBODY = 65534;

const SANDBOX = ['guards', 'lifetime', 'network', 'place', 'start', 'stop'].map((name) => `sandbox/${name}`);

for (const name of [...SANDBOX, 'workspaces/live-guards', 'workspaces/live-property']) {
  test(`the ${name} tests pass as an ordinary user`, { skip: process.getuid() !== 0 }, () => {
    const file = fileURLToPath(new URL(`../${name}.test.js`, import.meta.url));
    const options = { uid: NOBODY, gid: NOBODY, cwd: '/', env: { PATH: PROCESS_ENV.PATH }, timeout: 120_000 };
    const { status, stdout, stderr } = spawnSync(process.execPath, [file], options);
    assert.equal(status, 0, `${String(stdout)}${String(stderr)}`);
  });
}
