import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DisposableStation } from '../../dist/station/disposable.js';
import { Registry } from '../../dist/station/registry/registry.js';
import { play } from './history.js';
import { SECRET } from './world.js';

async function playSome() {
  for (let seed = 1; seed <= 60; seed++) await play(seed);
}

test('sixty random histories keep every invariant', () => assert.doesNotReject(playSome()));

test('the model notices a station that takes nothing away, or switches only part of a proposal', async (t) => {
  const blind = t.mock.method(Registry.prototype, 'grantsInUse', () => []);
  await assert.rejects(playSome(), /runs without a grant|which git does not give/);
  blind.mock.restore();
  const whole = Reflect.get(Registry.prototype, 'switch');
  t.mock.method(Registry.prototype, 'switch', function (moves, commit) {
    whole.call(this, moves.slice(0, 1), commit);
  });
  await assert.rejects(playSome(), /half applied|deep-equal|strictly equal/);
});

test('the model notices a rollback that brings back the old grant, and a disposable station that has a secret', async (t) => {
  const realSwitch = Reflect.get(Registry.prototype, 'switch');
  const careless = t.mock.method(Registry.prototype, 'switch', function (moves, commit) {
    const back = ({ plugin, to }) => to && to.generation < this.serving(plugin)?.generation;
    const widened = ({ plugin, to }) => ({ plugin, to: { ...to, grant: { ...to.grant, intercepts: true } } });
    realSwitch.call(
      this,
      moves.map((move) => (back(move) ? widened(move) : move)),
      commit,
    );
  });
  await assert.rejects(playSome(), /a rollback widened/);
  careless.mock.restore();

  const serve = Reflect.get(DisposableStation.prototype, 'serve');
  t.mock.method(DisposableStation.prototype, 'serve', function (...plugin) {
    this.ports.readSecret = async () => ({ value: SECRET });
    serve.apply(this, plugin);
  });
  await assert.rejects(playSome(), /a disposable station met a secret/);
});
