import assert from 'node:assert/strict';
import { test } from 'node:test';
import { story } from '../support/story.js';
import { checksOf } from './judged.js';

const lock = { claims: ['performance'], smoke: { command: 'a.version' } };
const working = (steps) => `for (let i = 0; i < ${steps}; i++);`;
const fuelCheck = (station) => checksOf(station, 'a', 'performance').fuel;

test('a claim is judged by fuel, with the same figures each time; without it nothing is measured', async (t) => {
  const { repo, station } = await story(t, (config) =>
    config.standard().plugin('a', '1', { ...lock, prelude: working(2e4) }),
  );
  assert.equal(fuelCheck(station).evidence, 'nothing was compared: this is a first install');
  const land = async (version, fields) => {
    repo.manifest('a', version, fields);
    return (await station.land()).of('a').state;
  };

  assert.equal(await land('2', { ...lock, prelude: working(4e4) }), 'rejected');
  const { evidence } = fuelCheck(station);
  assert.ok(evidence.ratio > 1.2);
  await station.stop();
  repo.edit('plugins/a.yaml', { version: '2.1' });
  await station.land();
  assert.equal(station.verified.at(-1).startsWith('a 2.1'), true);
  assert.deepEqual(fuelCheck(station).evidence, evidence);

  assert.equal(await land('3', { ...lock, prelude: working(1e4) }), 'ready');
  assert.equal(await land('4', { claims: ['performance'], prelude: working(1) }), 'rejected');
  assert.match(fuelCheck(station).evidence, /nothing to measure/);
  assert.equal(await land('5', { prelude: working(4e4) }), 'ready');
  assert.ok(!station.verified.includes('a 5: performance'));
});

test('a fix is compared with its predecessor even if that was disabled', async (t) => {
  const { repo, station } = await story(t, (config) => config.standard().plugin('a', '1', lock));
  repo.grant('a', { disabled: true });
  await station.land();
  repo.plugin('a', '2', { ...lock, prelude: working(2e5) });
  await station.land();
  assert.ok(fuelCheck(station).evidence.ratio > 1.2);
});

test('a contract can always ask, with its own ratio, and failing early is no gain', async (t) => {
  const cases = [
    { name: 'works', command: 'a.version', expect: {} },
    { name: 'refuses', command: 'a.do', input: [['throw', 'no']], expect: { error: 'no' } },
  ];
  const { repo, station } = await story(t, (config) =>
    config
      .standard()
      .contract('standard', [{ id: 'performance', version: '1.0.0', config: { max_ratio: 3 } }])
      .plugin('a', '1', { prelude: working(2e4) })
      .suite('a', cases),
  );
  repo.manifest('a', '2', { prelude: 'throw new Error("quick");' });
  assert.equal((await station.land()).of('a').state, 'rejected');
  assert.match(fuelCheck(station).evidence, /works: .*quick/);
  repo.manifest('a', '3', { prelude: working(4e4) });
  assert.deepEqual((await station.land()).brief, ['a ready 3']);
  const { calls, left_out } = fuelCheck(station).evidence;
  assert.deepEqual([calls, left_out], [1, 1]);
});
