// The small artifacts of a plan are read and stored in groups. Each plugin gets what it would get alone.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LIMITS } from '../../dist/schemas/limits.js';
import { Store } from '../../dist/station/store/store.js';
import { Artifacts } from '../../dist/station/store/artifacts.js';
import { Invoker } from '../../dist/station/invoke/invoker.js';
import { withLimits } from '../support/limits.js';
import { story } from '../support/story.js';

function mixed(repo) {
  for (const id of ['first', 'gone', 'last', 'stale']) repo.plugin(id);
  repo.plugin('large', '1', { prelude: `// ${'x'.repeat(LIMITS.document_bytes)}` });
  repo.plugin('pointer', '1', { code: 'version https://git-lfs.github.com/spec/v1\n' });
  repo.remove('artifacts/gone.js').write('artifacts/stale.js', '// other bytes');
}

/** With how many small artifacts the largest transaction stored. */
async function reconciled(t, git_read_batch) {
  withLimits(t, { git_read_batch });
  const { mock: puts } = t.mock.method(Artifacts.prototype, 'put');
  const transact = Reflect.get(Store.prototype, 'unsyncedTransaction');
  let most = 0;
  t.mock.method(Store.prototype, 'unsyncedTransaction', function (work) {
    const before = puts.callCount();
    transact.call(this, work);
    most = Math.max(most, puts.callCount() - before);
  });
  return { ...(await story(t, mixed)), most };
}

for (const [size, together] of [
  [1, 1],
  [64, 2],
])
  test(`in groups of ${size}, a missing, changed or large artifact affects only its own plugin`, async (t) => {
    const { repo, station, first, most } = await reconciled(t, size);
    assert.deepEqual(
      first.plugins.map(({ id, problem }) => `${id} ${problem?.code ?? 'ready'}`),
      [
        'first ready',
        'gone artifact_missing',
        'large ready',
        'last ready',
        'pointer digest_mismatch',
        'stale digest_mismatch',
      ],
    );
    assert.equal(most, together);
    for (const [id, { blob, size: bytes }] of station.owner.station.registry.receipts()) {
      const path = `artifacts/${id}.js`;
      assert.deepEqual([blob, bytes], [repo.git('rev-parse', `HEAD:${path}`), repo.read(path).length]);
      assert.equal(await station.answer(`${id}.version`), '1');
    }
  });

test('while live calls are coming in, each artifact is stored alone', async (t) => {
  t.mock.getter(Invoker.prototype, 'isBusy', () => true);
  const { first, most } = await reconciled(t, 64);
  assert.deepEqual([first.of('last').state, most], ['ready', 1]);
});
