// Real servers in a live checkout of this project, with its dependencies installed, while a developer edits the same files.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync, realpathSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { GIT_ENV } from '../support/repo.js';
import { scratch } from '../support/story.js';
import { liveStory, treeOf } from '../workspaces/live.js';
import { added, textOf } from './compared.js';

const LIVE = ['--workspace', 'live'];
const ESLINT_CONFIG = `import js from '@eslint/js';
export default [js.configs.recommended, { rules: { 'no-undef': 'off', 'no-var': 'error' } }];
`;

test('three servers in a live checkout give what they give directly', async (t) => {
  const workspace = join(realpathSync(scratch(t)), 'checkout');
  const at = (path) => join(workspace, path);
  const sh = (script) =>
    execFileSync('sh', ['-ec', script], {
      cwd: workspace,
      env: { ...process.env, ...GIT_ENV },
      encoding: 'utf8',
      stdio: 'pipe',
    });
  execFileSync('git', ['clone', '--quiet', join(import.meta.dirname, '../..'), workspace]);
  writeFileSync(at('eslint.config.js'), ESLINT_CONFIG);
  writeFileSync(at('.env'), 'TOKEN=hush\n');
  sh(
    'npm install --ignore-scripts --no-audit --save-dev eslint@9 @eslint/js@9; git add eslint.config.js; git commit --quiet -am "Add ESLint"',
  );

  const FILE = 'scripts/check-folders.js';
  let edits = 0;
  /** In place and by replacing the file in turn, as editors do. Gives a word that only the new text has. */
  function developerEdits() {
    const line = `var edit${++edits} = ${edits};\n`;
    if (edits % 2) appendFileSync(at(FILE), line);
    else {
      writeFileSync(at(`${FILE}~`), readFileSync(at(FILE), 'utf8') + line);
      renameSync(at(`${FILE}~`), at(FILE));
    }
    return `edit${edits}`;
  }

  await t.test('server-filesystem', async (step) => {
    const words = [
      'npm:@modelcontextprotocol/server-filesystem@2026.8.31',
      ...LIVE,
      '--capability',
      'workspace-write',
      '--',
      '${workspace}',
    ];
    const { governed, same, station } = await added(step, words, { workspace });
    const called = async (name, input) => textOf(await same(({ call }) => call(name, input)));
    assert.ok((await called('list_allowed_directories')).endsWith(workspace));
    for (let round = 0; round < 2; round++) {
      const word = developerEdits();
      assert.ok((await called('read_text_file', { path: at(FILE) })).includes(word));
    }
    await called('read_multiple_files', {
      paths: ['node_modules/eslint/package.json', 'node_modules/.bin/eslint', '.git/HEAD'].map(at),
    });
    await called('list_directory_with_sizes', { path: workspace });
    await called('directory_tree', { path: at('station') });
    assert.match(await called('search_files', { path: workspace, pattern: '**/no-var.js' }), /node_modules\/eslint/);

    const before = sh('git status --porcelain; git diff');
    const edit = { path: at('README.md'), edits: [{ oldText: '# Stationmaster', newText: '# Edited' }] };
    await called('edit_file', { ...edit, dryRun: true });
    textOf(await governed.call('edit_file', edit));
    textOf(await governed.call('move_file', { source: at('packaging'), destination: at('moved') }));
    assert.match(sh('git diff'), /\+# Edited.*deleted file/s);
    for (const [name, path] of [
      ['read_text_file', '.env'],
      ['write_file', '.git/hooks/pre-commit'],
    ]) {
      const { isError, content } = await governed.call(name, { path: at(path), content: '' });
      assert.deepEqual([isError, /the environment (hides|protects)/.test(content.at(-1).text)], [true, true]);
    }
    const { caller } = (await station('log', '--json')).entries.at(-1);
    await station('undo', '--since', '1h', '--caller', caller);
    assert.equal(sh('git status --porcelain; git diff'), before);
  });

  await t.test('@eslint/mcp', async (step) => {
    const { same } = await added(step, ['npm:@eslint/mcp@0.3.13', ...LIVE, '--capability', 'workspace-read'], {
      workspace,
    });
    for (let round = 0; round < 2; round++) {
      const word = developerEdits();
      const found = textOf(await same(({ call }) => call('lint-files', { filePaths: [at(FILE), at('test/bench')] })));
      assert.ok(found.includes(`'${word}' is assigned a value but never used`), found);
    }
  });

  await t.test('@cyanheads/git-mcp-server', async (step) => {
    const words = ['npm:@cyanheads/git-mcp-server@2.15.3', ...LIVE, '--capability', 'workspace-read'];
    const { governed, same } = await added(step, words, { workspace });
    const inputs = {
      git_status: {},
      git_diff: {},
      git_log: { maxCount: 5 },
      git_show: { object: 'HEAD' },
      git_blame: { filePath: FILE, startLine: 1, endLine: 5 },
      git_reflog: {},
      git_changelog_analyze: { reviewTypes: ['features'], maxCommits: 5 },
      git_wrapup_instructions: { acknowledgement: 'Y' },
    };
    const { tools } = await governed.client.listTools();
    const reading = governed.unprefixed(tools).filter(({ annotations }) => annotations?.readOnlyHint);
    assert.deepEqual(reading.map(({ name }) => name).sort(), Object.keys(inputs).sort());
    for (const [name, input] of Object.entries({ ...inputs, git_branch: {}, git_tag: {}, git_remote: {} })) {
      const word = developerEdits();
      const path = name === 'git_wrapup_instructions' ? {} : { path: workspace };
      const found = textOf(await same(({ call }) => call(name, { ...path, ...input })));
      if (name === 'git_diff') assert.ok(found.includes(word));
    }
  });
});

test('a Python environment is made in a live folder, runs from there, and is undone', async (t) => {
  const live = await liveStory(t);
  const script = 'python3 -m venv .venv && .venv/bin/pip --version';
  const printed = await live.run(`import subprocess; out = subprocess.getoutput('${script}')`);
  assert.ok(printed.includes(` from ${live.at('.venv/lib')}`), printed);
  assert.deepEqual(await live.undo(), []);
  assert.deepEqual(treeOf(live.folder), {});
});
