import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
import { serve } from '../support/daemon.js';
import { eventually, scratch, story } from '../support/story.js';
import { overStdio, run, VERSIONS, withoutOwnerAtEnd } from './client.js';
import { NAMES, tools } from './tools.js';

async function arranged(t) {
  const { repo, station } = await story(t, tools);
  await station.stop();
  withoutOwnerAtEnd(t, station);
  return { repo, station };
}

const allocations = async (station) => (await run(station, 'allocation', 'list')).allocations.map(({ name }) => name);

for (const version of VERSIONS) {
  test(`a client of ${version} calls tools, waits, cancels and hears of changes`, async (t) => {
    const { station } = await arranged(t);
    const { client, call, text, names, seen } = await overStdio(t, station, { version });
    assert.equal(client.getNegotiatedProtocolVersion(), version);
    assert.deepEqual((await names()).sort(), NAMES.toSorted());
    assert.equal(await text('a_sum', { input: [1, 2] }), '3');
    const { content, structuredContent } = await call('a_echo', { noted: true });
    assert.deepEqual(structuredContent, { noted: true });
    assert.deepEqual(
      content.map((part) => part.text),
      ['{"noted":true}', 'Note from w: seen'],
    );
    assert.equal((await call('a_fail')).isError, true);
    assert.match(await text('a_fail'), /^error\[plugin_error\].*it broke/);
    assert.match(await text('a_echo', { decision: 'block' }), /^error\[tool_blocked\]/);

    let told;
    const waiting = call('a_echo', { decision: 'wait' }, { onprogress: ({ message }) => (told = message) });
    await run(station, 'approve', (await eventually(() => told)).split(' ').at(-1));
    assert.deepEqual((await waiting).structuredContent, { decision: 'wait' });

    const cancel = new AbortController();
    await assert.rejects(
      call('a_echo', { decision: 'wait' }, { signal: cancel.signal, onprogress: () => cancel.abort() }),
    );
    await eventually(async () => (await run(station, 'approvals')).waiting.length === 0);

    assert.equal(seen.changes, 0);
    await run(station, 'revoke', 'a');
    await eventually(() => seen.changes);
    assert.deepEqual(await names(), []);
    for (const name of ['a_echo', 'absent'])
      await assert.rejects(call(name), { code: -32_602, message: /tool_unknown/ });
    await client.close();
    assert.deepEqual(await allocations(station), ['default']);
  });
}

test('the printed config works from anywhere, outlives owners, and keeps what was changed', async (t) => {
  const { repo, station } = await arranged(t);
  const directory = scratch(t);
  writeFileSync(join(directory, 'x'), 'old');
  const printed = await cli(['mcp', 'e', '--workspace', '.', '--print-config'], {
    home: station.home.directory,
    cwd: directory,
  });
  const { client, call, text, names, seen } = await overStdio(t, station, {
    config: JSON.parse(printed.stdout).mcpServers.e,
  });
  assert.equal(await text('a_read', { path: 'x' }), 'old');
  await call('a_write', { path: 'x', text: 'new' });

  const daemon = await serve(t, station);
  repo.edit('environments/e.yaml', { tools: ['a.read'] }).commit();
  await eventually(() => seen.changes);
  assert.deepEqual(await names(), ['a_read']);
  daemon.child.kill('SIGTERM');
  await daemon.done;
  assert.equal(await text('a_read', { path: 'x' }), 'new');

  await client.close();
  const [, kept] = await allocations(station);
  assert.ok(seen.stderr.includes(`kept: station allocation diff ${kept}`), seen.stderr);
  const again = await overStdio(t, station, { words: ['--allocation', kept] });
  assert.equal(await again.text('a_read', { path: 'x' }), 'new');
});

test('a wrong environment, allocation or workspace is told at the start', async (t) => {
  const { station } = await arranged(t);
  const code = async (...words) => (await run(station, 'mcp', ...words)).error.code;
  assert.equal(await code('nope'), 'environment_unknown');
  assert.equal(await code('e', '--allocation', 'nope'), 'allocation_unknown');
  assert.equal(await code('e', '--workspace', join(scratch(t), 'nope')), 'usage');
});
