import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Store } from '../../dist/station/store/store.js';
import { Allocations } from '../../dist/station/workspace/allocations.js';

const filesOf = (texts) => Object.entries(texts).map(([path, text]) => ({ path, bytes: Buffer.from(text) }));
const textsIn = (workspace) =>
  Object.fromEntries(workspace.list('').map((path) => [path, workspace.read(path).toString()]));

test('an allocation acts like a map, whatever its base, and its twin on the same base sees none of it', async () => {
  const path = fc.constantFrom('a', 'b', 'd/a', 'd/b', 'd%', 'é');
  const step = fc.tuple(path, fc.option(fc.string()));
  const property = fc.asyncProperty(
    fc.dictionary(path, fc.string(), { noNullPrototype: true }),
    fc.array(step),
    async (base, steps) => {
      const store = Store.inMemory();
      const allocations = new Allocations(store);
      await allocations.withScratch(filesOf(base), (one) =>
        allocations.withScratch(filesOf(base), (twin) => {
          const model = { ...base };
          for (const [file, text] of steps) {
            if (text !== null) one.write(file, Buffer.from((model[file] = text)));
            else if (file in model) one.remove(file);
            else assert.throws(() => one.remove(file), { code: 'file_missing' });
            if (text === null) delete model[file];
          }
          assert.deepEqual([textsIn(one), textsIn(twin)], [model, base]);
          assert.deepEqual(
            one.list('d/'),
            Object.keys(model)
              .filter((file) => file.startsWith('d/'))
              .sort(),
          );
          assert.deepEqual(
            store.values('SELECT count(*) FROM base_files'),
            [Object.keys(base).length],
            'the base is stored once',
          );
        }),
      );
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test('paths that leave the allocation or could not be files are refused', () => {
  const workspace = new Allocations(Store.inMemory()).open('default');
  const bytes = Buffer.from('x');
  for (const path of [
    '../x',
    'a/../../x',
    '/etc/x',
    '',
    '.',
    'a/',
    '..\\x',
    'a\0b',
    'a\nb',
    '\ud800',
    'x'.repeat(256),
    'a/'.repeat(64) + 'x',
  ]) {
    assert.throws(() => workspace.write(path, bytes), { code: 'path_invalid' }, path);
  }
  for (const path of ['./a//b', '..x', 'x'.repeat(255)]) workspace.write(path, bytes);
  assert.deepEqual(workspace.list(''), ['..x', 'a/b', 'x'.repeat(255)]);
  for (const path of ['a', 'a/b/c']) assert.throws(() => workspace.write(path, bytes), { code: 'path_conflict' });
});
