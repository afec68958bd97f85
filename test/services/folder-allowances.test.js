import assert from 'node:assert/strict';
import { test } from 'node:test';
import { narrowService } from '../../dist/schemas/allowances.js';

for (const type of ['toolchain', 'acp'])
  test(`${type}: narrowing keeps only the folders that are listed as before, since another may be a link`, () => {
    const left = (from, to) => narrowService({ [type]: { read: from } }, [{ [type]: { read: to } }])[type].read;
    assert.deepEqual(left(['/opt/cc'], ['/opt/cc/link']), []);
    assert.deepEqual(left(['/opt/cc/link', '/opt/cc/../../etc'], ['/opt/cc']), []);
    assert.deepEqual(left(['/opt/cc', '/opt/cc/link'], ['/opt/cc']), ['/opt/cc']);
  });
