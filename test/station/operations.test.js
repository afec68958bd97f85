// What is asked of a home's owner is validated, and carries who asked.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { perform } from '../../dist/host/owner/operations/operations.js';
import { story } from '../support/story.js';

test('a request is refused unless its operation, its fields and its asker are valid', async (t) => {
  const { station } = await story(t);
  const call = { command: 'a.version', input: {}, allocation: 'default' };
  const refusals = [
    ['constructor', {}, /is no operation/],
    ['invoke', { ...call, allocation: 7 }, /has no valid allocation/],
    ['gc', { dry_run: false, keep_days: -1 }, /has no valid keep_days/],
    ['allocation_create', { name: 'x', from: 'relative' }, /has no valid from/],
    ['suspend', null, /has no valid why/],
  ];
  for (const [name, request, message] of refusals) await assert.rejects(station.ask(name, request), message);
  await assert.rejects(perform(station.owner, 'invoke', call, {}), /does not say who asks/);
  assert.equal((await station.ask('invoke', { ...call, caller: 'someone else' })).caller, 'cli:test');
});
