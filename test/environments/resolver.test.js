// E2 and E3 as properties.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { resolve } from '../../dist/station/environment/resolve.js';
import { withWireNames } from '../../dist/station/environment/wire-names.js';

const member = (id, fields) => ({
  manifest: { id, commands: [`${id}.run`], requires: [], ...fields },
  grant: { intercepts: true },
  description: { commands: [] },
});
const lookup = (members, answer) => ({
  member: async (id) => members.find(({ manifest }) => manifest.id === id),
  ask: async () => structuredClone(answer),
  checksGrant: () => true,
});
const outcome = (plugins, ...rest) =>
  resolve({ id: 'e', plugins, config: {} }, lookup(...rest)).catch((error) => error);

const IDS = ['a.x', 'a.y', 'a.x.z', 'ab.x', 'a', 'b.x'];
const AXES = {
  tools: (ids) => ids.map((name) => ({ name, command: 'a.x' })),
  state_keys: (ids) => ids,
  action_kinds: (ids) => ids,
  tool_gates: (ids) => ids.map((command) => ({ command })),
  guards: (ids) => ids.map((command) => ({ command })),
};

test('on every axis, each kind of bound admits exactly its ids, and not a stray one under a legal prefix', async () => {
  const ids = fc.subarray(IDS);
  const property = fc.asyncProperty(fc.constantFrom(...Object.keys(AXES)), ids, ids, async (axis, exact, actual) => {
    const inA = ['a.x', 'a.y', 'a.x.z'];
    const kinds = [
      [undefined, []],
      [{}, []],
      [{ any: true }, IDS],
      [{ exact }, exact],
      [{ namespace: 'a' }, inA],
      [{ namespace: 'a', exact }, inA.filter((id) => exact.includes(id))],
    ];
    for (const [bound, admitted] of kinds) {
      const plugin = member('p', { commands: ['resolve', ...IDS], bound: { [axis]: bound } });
      const found = await outcome(['p'], [plugin], { [axis]: AXES[axis](actual) });
      const within = actual.every((id) => admitted.includes(id));
      assert.deepEqual([found.code, found.plugin], within ? [undefined, undefined] : ['bound_exceeded', 'p']);
    }
  });
  await fc.assert(property, { seed: 6, numRuns: 200, examples: [['tools', ['a.x'], ['a.x', 'a.y']]] });
});

test('plugins come after what they require, as selected where nothing is required, and a cycle is refused', async () => {
  const ids = ['p0', 'p1', 'p2', 'p3', 'p4', 'p5'];
  const edges = fc.uniqueArray(
    fc.tuple(fc.nat(5), fc.nat(5)).filter(([from, to]) => from > to),
    { selector: String },
  );
  const property = fc.asyncProperty(edges, fc.shuffledSubarray(ids, { minLength: 6 }), async (links, selection) => {
    const members = (all) =>
      ids.map((id, index) => member(id, { requires: all.filter(([from]) => from === index).map(([, to]) => ids[to]) }));
    const order = (await outcome(selection, members(links))).tools.map((tool) => tool.member.manifest.id);
    assert.deepEqual(order.toSorted(), ids);
    for (const [from, to] of links) assert.ok(order.indexOf(ids[to]) < order.indexOf(ids[from]));
    if (links.length === 0) return assert.deepEqual(order, selection);
    assert.equal((await outcome(selection, members([...links, links[0].toReversed()]))).code, 'dependency_cycle');
    assert.equal(
      (
        await outcome(
          selection.filter((id) => id !== ids[links[0][1]]),
          members(links),
        )
      ).code,
      'dependency_missing',
    );
  });
  await fc.assert(property, { seed: 6, numRuns: 200 });
});

test("a wire name is kept whole up to 57 characters less the environment's id, or up to 24", () => {
  for (const [id, most] of [
    ['coding', 51],
    ['e'.repeat(64), 24],
  ]) {
    const tools = [most, most + 1].map((length) => ({ name: 'x'.repeat(length), method: 'tools/call' }));
    const [fits, cut] = withWireNames(tools, id).map(({ wire_name }) => wire_name);
    assert.deepEqual([fits, cut.length], [tools[0].name, most]);
  }
});

test('a wire name suits the strictest client, and long names stay apart', () => {
  const given = [
    'notes.add',
    `${'x'.repeat(100)}.a`,
    `${'x'.repeat(100)}.b`,
    'y'.repeat(64),
    's.get.user',
    's.get_user',
  ];
  const tools = given.map((name) => ({ name, method: 'tools/call' }));
  const names = withWireNames(tools, 'coding').map(({ wire_name }) => wire_name);
  for (const name of names) assert.match(`coding:${name}`, /^coding:[a-zA-Z0-9_-]{1,52}$/);
  assert.deepEqual([names[0], names[5], new Set(names).size], ['notes_add', 's_get_user', 6]);
});
