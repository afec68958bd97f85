import assert from 'node:assert/strict';
import { test } from 'node:test';
import { sha256 } from '../../dist/schemas/digest.js';
import { built } from './built.js';
import { EXAMPLE } from './components.js';

test('workspace-report rebuilds to the committed bytes', async (t) => {
  assert.equal(sha256(await built(t, 'examples/plugins/workspace-report/build.js')), sha256(EXAMPLE));
});
