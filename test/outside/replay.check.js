// An upgrade between two published versions of the official filesystem server, judged by the calls that the first has served.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratch } from '../support/story.js';
import { added, textOf } from './compared.js';

const official = (name, version) => `npm:@modelcontextprotocol/server-${name}@${version}`;

/** Checks that the upgrade lands, and gives the replay's count of calls. */
async function upgraded({ station, repo, plugin }, name, version) {
  repo.edit(`plugins/${plugin.id}.yaml`, { package: official(name, version) });
  await station('pin');
  repo.commit();
  await station('reconcile');
  const { plugins } = await station('status', '--json');
  assert.equal(plugins.find(({ id }) => id === plugin.id).version, version);
  return repo.git('grep', '-h', 'replayed in full', 'status/check');
}

test('a real upgrade of the filesystem server is replayed, and lands', async (t) => {
  const workspace = scratch(t);
  writeFileSync(join(workspace, 'plan.txt'), 'first draft\n');
  const words = [
    official('filesystem', '2026.1.14'),
    '--workspace',
    'live',
    '--capability',
    'workspace-write',
    '--',
    '${workspace}',
  ];
  const { governed, ...world } = await added(t, words, { workspace });
  const calls = [
    ['read_text_file', { path: 'plan.txt' }],
    ['edit_file', { path: join(workspace, 'plan.txt'), edits: [{ oldText: 'first', newText: 'second' }] }],
    ['create_directory', { path: 'notes' }],
    ['write_file', { path: 'notes/a.txt', content: 'a' }],
    ['write_file', { path: 'notes/a.txt', content: 'b' }],
    ['move_file', { source: 'notes/a.txt', destination: 'notes/b.txt' }],
    ['list_directory', { path: '.' }],
    ['directory_tree', { path: '.' }],
    ['search_files', { path: '.', pattern: '**/*.txt' }],
    ['get_file_info', { path: 'plan.txt' }],
  ];
  for (const [name, input] of calls) textOf(await governed.call(name, input));

  assert.match(await upgraded(world, 'filesystem', '2026.8.31'), /10 of 10 calls replayed in full/);
});

test('a real upgrade of the memory server keeps its state, and lands', async (t) => {
  const words = [official('memory', '2026.1.26'), '--env', 'MEMORY_FILE_PATH=${state}/memory.jsonl'];
  const { governed, ...world } = await added(t, words, { workspace: scratch(t) });
  const names = ['oak', 'elm', 'ash', 'yew'];
  for (const name of names)
    textOf(await governed.call('create_entities', { entities: [{ name, entityType: 'tree', observations: [] }] }));
  textOf(await governed.call('delete_entities', { entityNames: names }));

  assert.match(await upgraded(world, 'memory', '2026.8.31'), /5 of 5 calls replayed in full/);
});
