import assert from 'node:assert/strict';
import { test } from 'node:test';
import { dryRun } from '../../dist/reconciler/gate/dry-run.js';
import { unjudged } from '../../dist/reconciler/gate/steps.js';
import { StationError } from '../../dist/schemas/errors.js';

/** The objections to an upgrade of `a`, whose `resolve` fails with `code` both before and after it. */
function objections(code) {
  const member = { manifest: { id: 'a', commands: ['resolve'], requires: [] }, grant: {}, description: {} };
  const environments = {
    selecting: () => [{ environment: { id: 'e', plugins: ['a'], config: {} }, plugin: 'a' }],
    lookup: () => ({ member: async () => member }),
    ask: () => Promise.reject(new StationError(code, 'no answer')),
  };
  const upgrade = { action: 'update', plugin: 'a', ...member };
  const proposal = { preparedChanges: [upgrade], removals: [], environments: [] };
  return dryRun({ environments }, { locate: () => ({}) }, proposal, new Map([[upgrade, {}]]));
}

test('an environment that was already broken excuses a proposal, but an outage does not', async () => {
  assert.equal((await objections('plugin_error')).size, 0);
  assert.equal((await objections('sandbox_unavailable')).get('plugin:a').code, 'sandbox_unavailable');
});

test('an unresolved environment waits for older proposals, unless the cause is an outage', async () => {
  const outage = await objections('sandbox_unavailable');
  const lasting = new Map([['plugin:a', { code: 'selection_unknown' }]]);
  assert.deepEqual([unjudged(lasting, lasting).conflict, unjudged(outage, outage).conflict], [true, false]);
});
