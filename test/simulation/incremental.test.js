// A pass looks only at what has changed. Nothing that a station keeps or reports may show that.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { DriftChecks } from '../../dist/reconciler/gate/drift.js';
import { Loader } from '../../dist/reconciler/load/load.js';
import { PlanScope } from '../../dist/reconciler/plan/scope.js';
import { readStatus } from '../../dist/reconciler/report/status.js';
import { Store } from '../../dist/station/store/store.js';
import { play } from './history.js';

const SEEDS = Array.from({ length: 40 }, (_, index) => 1001 + index);
const TABLES = [
  'SELECT * FROM serving',
  'SELECT * FROM routes',
  'SELECT plugin, revision, grant, config_commit FROM policies',
  'SELECT * FROM environments',
  'SELECT * FROM desired',
  'SELECT * FROM first_pairings',
  'SELECT plugin, generation, manifest FROM generations',
  'SELECT subject, config_commit FROM unapplied',
  'SELECT key FROM approvals',
];

/** After each step: the station's status, the messages on its status branch, and its tables without times and random ids. */
async function traceOf(seed) {
  const trace = [];
  const afterStep = ({ name, store, reports }) => {
    const { suspended, ...status } = readStatus(name, store);
    const tables = TABLES.map((sql) =>
      store
        .rows(sql)
        .map((row) => JSON.stringify(row))
        .sort(),
    );
    // Proposals go side by side, so they may end in any order, and the subject line names the first.
    const messages = reports.map(({ message }) => message.split('\n').slice(1).sort());
    trace.push({ status, suspended: suspended !== null, tables, messages });
  };
  // Where these two strike depends on how much work a pass does.
  await play(seed, { afterStep, without: ['crash', 'commit during a pass'] });
  return trace;
}

/** The traces of stations that read every file and plan for every plugin in each pass. */
async function wholeTraces(t) {
  const load = Reflect.get(Loader.prototype, 'load');
  const mocks = [
    t.mock.method(Loader.prototype, 'load', (tree) => load.call(new Loader(), tree)),
    t.mock.method(DriftChecks.prototype, 'isDue', () => true),
  ];
  const traces = new Map();
  for (const seed of SEEDS) traces.set(seed, await traceOf(seed));
  for (const one of mocks) one.mock.restore();
  return traces;
}

test('passes over what changed end in the same state and status as whole ones', async (t) => {
  const whole = await wholeTraces(t);
  const compare = async () => {
    for (const seed of SEEDS) assert.deepEqual(await traceOf(seed), whole.get(seed), `seed ${seed}`);
  };
  const plan = Reflect.get(PlanScope.prototype, 'plan');
  let scoped = 0;
  t.mock.method(PlanScope.prototype, 'plan', function (config, isWhole, work) {
    return plan.call(this, config, isWhole, (scope) => ((scoped += scope ? 1 : 0), work(scope)));
  });
  await compare();
  assert.ok(scoped > SEEDS.length, `only ${scoped} plans had a scope`);

  // The control: a station that does not look again at the plugins whose rows it has written.
  const watch = Reflect.get(Store.prototype, 'watch');
  t.mock.method(Store.prototype, 'watch', function (tables, ...rest) {
    if (!tables.includes('approvals')) watch.call(this, tables, ...rest);
  });
  await assert.rejects(compare(), { code: 'ERR_ASSERTION', message: /^seed \d+/ });
});

test('with crashes and commits during a pass, each plan over what changed is the whole plan', async (t) => {
  const plan = Reflect.get(PlanScope.prototype, 'plan');
  const plans = [];
  t.mock.method(PlanScope.prototype, 'plan', function (config, isWhole, work) {
    return plan.call(this, config, isWhole, (scope) => (scope && plans.push([work(scope), work()]), work(scope)));
  });
  for (const seed of SEEDS) await play(seed);
  assert.ok(plans.length > SEEDS.length, `only ${plans.length} plans had a scope`);
  for (const [scoped, whole] of plans) assert.deepEqual(scoped, whole);
});
