import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const CHILD = '--capped';

/** Runs a file's tests in a process with a small heap and a deadline, since a loop that never yields outlasts any timer. */
export function capped(url, defineTests) {
  if (process.argv.includes(CHILD)) return defineTests();
  return test('every case ends as it should, within 256 MiB of heap and two minutes', () => {
    const { NODE_TEST_CONTEXT: _runner, ...env } = process.env;
    const words = ['--max-old-space-size=256', '--test-reporter=tap', fileURLToPath(url), CHILD];
    const options = { env, timeout: 120_000, killSignal: 'SIGKILL', encoding: 'utf8' };
    const { status, signal, stdout, stderr } = spawnSync(process.execPath, words, options);
    assert.equal(status, 0, `${signal ?? ''}\n${stdout}${stderr}`);
    assert.match(stdout, /^# pass [1-9]/m);
  });
}
