// Plugins' views: what they may hold, and for how long one can act.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Drawings } from '../../dist/host/serve/ui/drawings.js';
import { cli } from '../support/cli.js';
import { toolNames } from '../support/environment.js';
import { Repo } from '../support/repo.js';
import { eventually, scratch, story } from '../support/story.js';
import { arrange, board, uiStation } from './setup.js';

async function boardStation(t, more, options) {
  const world = await uiStation(t, more, options);
  const session = await world.byLink();
  return {
    ...world,
    session,
    /** Draws the view, and gives a function that acts in that drawing. It gives `acted`, or the code of the refusal. */
    draw: async () => {
      const { drawing } = await session('draw_view', { plugin: 'board' });
      return async (action = 'board.echo') => {
        const answer = await session('act_in_view', { drawing, action, input: {} });
        return answer.id ? (answer.error?.code ?? 'acted') : answer;
      };
    },
  };
}

test('a drawing can no longer act after a replacement, a rollback, a revocation or a removal', async (t) => {
  const { repo, land, ask, draw } = await boardStation(t);
  const changes = {
    replaced: () => (board(repo, '2'), land()),
    'rolled back': () => (board(repo, '1'), land()),
    'revoked and restored': async () => {
      await ask('revoke', { plugin: 'board', why: null });
      await ask('restore', { plugin: 'board', why: null });
    },
    'disabled and enabled': async () => {
      repo.grant('board', { disabled: true });
      await land();
      repo.grant('board');
      await land();
    },
    removed: () => (repo.remove('plugins/board.yaml', 'grants/board.yaml', 'environments'), land()),
  };
  for (const [name, change] of Object.entries(changes)) {
    const act = await draw();
    repo.manifest('other', name.replaceAll(' ', '-')).grant('other');
    await land();
    assert.equal(await act(), 'acted', name);
    await change();
    assert.equal(await act(), 'view_outdated', name);
  }
});

test('an action is one that the manifest lists, under the current grant, and is recorded as a call', async (t) => {
  const { repo, land, session, draw } = await boardStation(t);
  const act = await draw();
  assert.deepEqual(
    [await act('board.version'), await act('a.version'), await act()],
    ['command_unknown', 'command_unknown', 'acted'],
  );
  assert.deepEqual(
    (await session('calls')).rows.map(({ command, caller }) => `${command} ${caller}`),
    ['board.echo cli:test', 'board.view cli:test'],
  );
  repo.grant('board', { commands: ['board.view'] });
  await land();
  assert.equal(await act(), 'command_not_granted');
});

test('an action that waits for a cold replacement does not run on the new generation', async (t) => {
  const { repo, station } = await story(t, (root) => {
    arrange(root);
    root.contract('standard', ['judge'], { install_strategy: 'cold-replace' });
  });
  const drawings = new Drawings(station.owner);
  const { drawing } = await drawings.draw('ui:test', 'board');
  const act = () => drawings.act('ui:test', drawing, 'board.echo', {});
  assert.equal((await act()).state, 'succeeded');
  await station.call('board.do', [['until', 'go']], { detach: true });
  board(repo, '2');
  const pass = station.land();
  await eventually(() => station.owner.station.leases.pause('board') !== undefined);
  assert.equal(drawings.require(drawing).generation, 1);
  const refused = assert.rejects(act(), { code: 'view_outdated' });
  await station.call('a.do', [['write', 'go', '']]);
  await refused;
  assert.equal((await pass).state, 'ready');
});

test('a view that is no valid data is refused, and only so many drawings are remembered', async (t) => {
  const { invoke, session, draw } = await boardStation(t, undefined, { limits: { ui_drawings: 2 } });
  const drawn = async (view) => {
    await invoke('board.do', [['write', 'view.json', JSON.stringify(view)]]);
    return session('draw_view', { plugin: 'board' });
  };
  const form = (action) => ({ blocks: [{ form: { label: 'Go', action, fields: [] } }] });
  const table = (rows) => ({ blocks: [{ table: { columns: ['a'], rows } }] });
  const first = await draw();
  for (const view of [
    '<b>',
    { blocks: [{ html: '<b>' }] },
    form('board.do'),
    table([{ cells: [1], buttons: [{ label: 'Go', action: 'a.do' }] }]),
    table([{ cells: [{ type: 'script' }] }]),
    table(Array(1001).fill({ cells: [1] })),
    table([{ cells: [1, 2] }]),
    {
      blocks: [{ form: { ...form('board.echo').blocks[0].form, fields: [{ name: 'a', label: 'A', type: 'choice' }] } }],
    },
  ])
    assert.equal(await drawn(view), 'output_invalid', JSON.stringify(view).slice(0, 80));
  assert.equal((await drawn(form('board.echo'))).view.blocks[0].form.label, 'Go');
  assert.equal((await drawn(table(Array(1000).fill({ cells: [1] })))).view.blocks.length, 1);
  assert.equal(await first(), 'view_outdated');
  assert.equal(await session('draw_view', { plugin: 'a' }), 'plugin_unknown');
});

test("a view's command is no tool, and its actions are", async (t) => {
  const { station } = await story(t, arrange);
  assert.deepEqual((await toolNames(station)).filter((name) => name.startsWith('board')).sort(), [
    'board.do',
    'board.echo',
    'board.version',
  ]);
});

test("a view can name only the plugin's own commands", async (t) => {
  const repo = new Repo(scratch(t)).minimal();
  const problemsOf = async (view) => {
    board(repo, '1', { view }).grant('board');
    return (await cli(['validate', repo.directory])).stderr;
  };
  assert.match(
    await problemsOf({ command: 'board.veiw' }),
    /the view calls board.veiw.*\n.*plugins\/board.yaml:\d+[^]*board\.view/,
  );
  assert.match(await problemsOf({ command: 'board.view', actions: ['a.do'] }), /the view calls a.do/);
  assert.equal(await problemsOf({ command: 'board.view' }), '');
});
