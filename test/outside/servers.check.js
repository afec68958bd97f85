// The official filesystem and memory servers, from the npm registry to the official client.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { MAIN } from '../support/cli.js';
import { GIT_ENV } from '../support/repo.js';
import { scratch } from '../support/story.js';

const [OLD_MEMORY, NEW_MEMORY] = ['2026.1.26', '2026.8.31'];

test('the official servers are governed tools', { timeout: 600_000 }, async (t) => {
  const top = scratch(t);
  for (const folder of ['bin', 'project', 'project/.cursor']) mkdirSync(join(top, folder));
  symlinkSync(MAIN, join(top, 'bin/station'));
  writeFileSync(join(top, 'project/plan.txt'), 'first draft\n');
  const env = { ...GIT_ENV, PATH: `${join(top, 'bin')}:${process.env.PATH}`, STATION_HOME: join(top, 'tools-home') };
  const sh = (script) => execFileSync('bash', ['-euc', script], { cwd: top, env, encoding: 'utf8', stdio: 'pipe' });
  const land = () =>
    sh('station validate tools; git -C tools add --all; git -C tools commit -m Change; station reconcile');
  const edit = (file, from, to) =>
    writeFileSync(join(top, 'tools', file), readFileSync(join(top, 'tools', file), 'utf8').replace(from, to));

  const readme = readFileSync(new URL('../../README.md', import.meta.url), 'utf8');
  const [, config, steps] = readme.match(/## From your mcp.json.*?```json\n(.*?)```.*?```sh\n(.*?)```/s);
  writeFileSync(join(top, 'project/.cursor/mcp.json'), config);
  sh(steps);
  const server = JSON.parse(readFileSync(join(top, 'project/.cursor/mcp.json'), 'utf8')).mcpServers.coding;

  /** Connects as the client's config says, unless other arguments are given. */
  async function connected(work, args) {
    const client = new Client({ name: 'check', version: '1' });
    await client.connect(new StdioClientTransport(args ? { command: MAIN, args, env } : server));
    try {
      const { tools } = await client.listTools();
      await work(async (suffix, input = {}) => {
        const { name } = tools.find((tool) => tool.name.endsWith(suffix));
        const { isError = false, content } = await client.callTool({ name, arguments: input });
        return { isError, text: content.map(({ text }) => text).join('\n') };
      });
    } finally {
      await client.close();
    }
  }

  await t.test('a file is edited in the folder, and the edit is shown and undone', () =>
    connected(async (call) => {
      const edits = [{ oldText: 'first', newText: 'second' }];
      const { isError, text } = await call('edit_file', { path: 'plan.txt', edits });
      assert.equal(isError, false, text);
      assert.equal(readFileSync(join(top, 'project/plan.txt'), 'utf8'), 'second draft\n');
      const { id } = JSON.parse(sh('station log --json')).entries.at(-1);
      assert.match(sh(`station log ${id}`), /-first draft\n\+second draft/);
      sh(`station undo ${id}`);
      assert.equal(readFileSync(join(top, 'project/plan.txt'), 'utf8'), 'first draft\n');
    }),
  );

  await t.test('memory survives an upgrade', async () => {
    sh(`station add npm:@modelcontextprotocol/server-memory@${OLD_MEMORY} --dir tools --environment coding \
      --env 'MEMORY_FILE_PATH=\${state}/memory.jsonl'`);
    land();
    sh('station allocation create kept');
    const kept = ['mcp', 'coding', '--allocation', 'kept'];
    const entities = [{ name: 'Depot', entityType: 'place', observations: ['opens at six'] }];
    await connected(async (call) => assert.equal((await call('create_entities', { entities })).isError, false), kept);
    edit('plugins/memory.yaml', `@${OLD_MEMORY}`, `@${NEW_MEMORY}`);
    sh('station pin tools');
    land();
    assert.match(sh('station status'), new RegExp(`memory.*${NEW_MEMORY}`));
    await connected(async (call) => assert.match((await call('read_graph')).text, /opens at six/), kept);
  });

  await t.test('under a read-only grant the write fails', async () => {
    for (const folder of ['plugins', 'grants']) edit(`${folder}/filesystem.yaml`, ', workspace-write', '');
    land();
    await connected(async (call) => {
      const { isError, text } = await call('write_file', { path: 'plan.txt', content: 'overwritten' });
      assert.equal(isError, true);
      assert.match(text, /EACCES|EPERM|EROFS/);
      assert.match((await call('read_text_file', { path: 'plan.txt' })).text, /first draft/);
    });
  });
});
