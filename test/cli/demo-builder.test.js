import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { nextMove, TASKS } from '../../dist/host/commands/demo/script.js';
import { cli } from '../support/cli.js';
import { scratch } from '../support/story.js';

test('the builder demo goes from a rejected loop to a run on its fix, with every plugin ready', async (t) => {
  const directory = scratch(t);
  const { code, stdout, stderr } = await cli(['demo', 'builder', '--dir', directory]);
  assert.equal(code, 0, stdout + stderr);
  assert.match(
    stdout,
    /is scripted.*loop-contract rejected default-loop 1.1.0.*in C4.*1.0.0 to 1.1.1.*This is step 2/s,
  );
  const { json } = await cli(['status', '--json'], { home: join(directory, 'home') });
  assert.deepEqual(
    json.plugins.map(({ id, state }) => `${id} ${state}`),
    ['default-loop ready', 'plugin-builder ready'],
  );
});

test('the script fixes the loop only if the report names the fault', () => {
  const after = (evidence) =>
    nextMove(TASKS.fix, [JSON.stringify({ reports: [{ failed_checks: [{ verifier: 'v', id: 'C4', evidence }] }] })]);
  assert.equal(after('got "tool_skipped"').tool, 'builder_checkout');
  assert.match(after('something else').text, /^No report/);
});
