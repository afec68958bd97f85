// Hostile text in every field that a plugin, a verifier, a caller or a commit controls.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RUN, testServer, TOOLS } from '../servers/runtime-server.js';
import { pluginCode } from '../support/repo.js';
import { folderWith, uiStation } from '../ui/setup.js';
import { act, assertSound, button, open, overflows, PHONE, see, settled, visit } from './browser.js';

const MARKUP = `"'><img src=x onerror=alert(1)><style>*{color:red}<`;
/** It names its field, so that a test can tell that each one was drawn. */
const hostile = (field) => `${field}\u202e\x1b[2J\u200b\x07${MARKUP}${'W'.repeat(70)}`;
const drawn = (field) => `${field}\\u202e\\u001b[2J\\u200b\\u0007`;
/** A workspace refuses control characters in a path. */
const path = (field) => `${field}\u202e${MARKUP}`;

const FINDINGS = (verdict) => ({
  checks: [
    {
      id: hostile('check'),
      required: true,
      verdict,
      evidence: { [hostile('key').slice(0, 70)]: hostile('evidence'), nested: [hostile('nested')] },
    },
    { id: 'text', required: true, verdict: 'passed', evidence: hostile('remark') },
  ],
});

const BUTTON = { label: hostile('button'), action: 'board.echo', input: { text: hostile('argument') } };
const VIEW = {
  blocks: [
    {
      heading: hostile('heading'),
      text: `${hostile('text')}\n\r\t\0`,
      table: {
        columns: ['first', hostile('column')],
        rows: [{ cells: [hostile('cell'), 'javascript:alert(1)'], buttons: [BUTTON] }],
      },
      form: {
        ...BUTTON,
        label: hostile('submit'),
        fields: [{ name: 'action', label: hostile('label'), type: 'choice', choices: [hostile('choice')] }],
      },
    },
  ],
};

function arrange(repo) {
  const commands = ['evil.do', 'evil.version'];
  const code = pluginCode(
    '1',
    commands,
    `if (command === 'evil.version') return ${JSON.stringify({ [hostile('name')]: hostile('output') })};`,
  );
  repo.plugin('evil', '1', {
    commands,
    code: code.replace('({ name })', `({ name, description: ${JSON.stringify(hostile('description'))} })`),
  });
  const artifact = `artifacts/${path('artifact')}.js`;
  repo.write(artifact, repo.read('artifacts/evil.js')).edit('plugins/evil.yaml', { artifact });
  const tools = TOOLS.map((tool) => ({ ...tool, description: hostile('tool') }));
  testServer(repo, '1', { tools, run: { ...RUN, env: { SAYS: hostile('tool') } } }).grant('s');
  const body = `return input.plugin.version === 'bad' ? ${JSON.stringify(FINDINGS('rejected'))} : ${JSON.stringify(FINDINGS('passed'))};`;
  repo.verifier('judge', { body });
}

/** Every text and attribute of the page that holds an unescaped control character, and every element that markup could have made. */
const dangers = (page) =>
  page.evaluate(() => {
    const attributes = [...document.querySelectorAll('body *')].flatMap((one) =>
      [...one.attributes].map(({ value }) => value),
    );
    const texts = [document.title, document.getElementById('app').textContent, ...attributes];
    const made = document.querySelectorAll(
      'body :is(img:not([src="icon.svg"]), style, script, [onerror], a:not([href^="#/"]))',
    );
    return [
      ...texts.flatMap((text) => text.match(/.{0,20}[\p{Cc}\p{Cf}]/u) ?? []),
      ...[...made].map((one) => one.outerHTML),
    ];
  });

test('hostile text stays text in every view, with its control characters visible', async (t) => {
  const { repo, ask, land, link, invoke, use, waiting } = await uiStation(t, arrange);
  const caller = `library:${hostile('caller')}`;
  repo.edit('environments/e.yaml', { workspace: { mode: 'live', hide: [path('pattern')] } });
  await land();
  repo.manifest('evil', 'bad');
  repo.git('add', '--all');
  repo.git(
    'commit',
    '-m',
    hostile('subject'),
    '--author',
    `${hostile('author').replaceAll(/[<>]/g, '')} <a@station.invalid>`,
  );
  await ask('reconcile');
  repo.manifest('board', '2', {
    code: `throw new Error(${JSON.stringify(hostile('load'))});`,
    commands: ['board.view'],
  });
  await land();
  await ask('suspend', { why: hostile('why') });

  const answered = await invoke('evil.version', { text: hostile('input') });
  const failed = await invoke('evil.do', [['throw', hostile('error')]]);
  const refused = await invoke('evil.do', [['call', hostile('service'), {}]]);
  const effects = [['write', path('file'), `${hostile('content')}\n`]];
  const edited = await use(caller, 'a.do', { effects }, { folder: folderWith(t, {}) });
  await ask('allocation_create', { name: 'draft', from: folderWith(t, {}) });
  await invoke('a.do', effects, { allocation: 'draft' });
  const denied = await waiting(caller, { wait: hostile('reason'), [hostile('field')]: hostile('input') });
  await invoke('a.do', [['write', 'view.json', JSON.stringify(VIEW)]]);

  const page = await open(t, await link());
  await settled(page);
  const check = async (address, ...fields) => {
    await visit(page, address);
    await page.evaluate(() => document.querySelectorAll('main details').forEach((one) => (one.open = true)));
    const text = await page.locator('main').textContent();
    for (const field of fields)
      assert.ok(text.includes(field.includes('\\') ? field : drawn(field)), `${address} lacks ${field}`);
    assert.deepEqual(await dangers(page), [], address);
    await assertSound(page, address);
    const size = page.viewportSize();
    await page.setViewportSize(PHONE);
    assert.equal(await overflows(page), false, `${address} is wider than a phone`);
    await page.setViewportSize(size);
  };
  await check('', 'check', 'key', 'evidence', 'load', 'why');
  await check(
    'plugins/evil',
    'check',
    'key',
    'evidence',
    'nested',
    'remark',
    'description',
    'service',
    'artifact\\u202e',
  );
  await check('plugins/s', 'tool');
  const result = await invoke('s.run', {
    code: `answer({ error: { code: 1, message: ${JSON.stringify(hostile('result'))} } })`,
  });
  await check(`calls/${result.id}`, 'result');
  await check('plugins/board/view', 'heading', 'text', 'column', 'cell', 'button', 'submit', 'label', 'choice');
  await check('history', 'subject', 'author', 'pattern\\u202e', 'check', 'evidence', 'load', 'why');
  await check('calls', 'caller');
  await check(`calls/${answered.id}`, 'input', 'name', 'output');
  await check(`calls/${failed.id}`, 'error');
  await check(`calls/${refused.id}`, 'service');
  await check(`calls/${edited.invocation}`, 'caller', 'file\\u202e', 'content');
  await check('inbox', 'caller', 'reason', 'field', 'input', 'file\\u202e', 'content');

  await button(page, 'Deny').click();
  await see(page.getByRole('dialog'), drawn('caller'));
  await button(page, 'Close').click();
  await act(page, 'Deny');
  await denied.outcome;
  await visit(page, 'calls?state=blocked');
  await check((await page.locator('td a').getAttribute('href')).slice(2), 'reason');

  const status = JSON.parse(repo.git('show', 'status/edge:status.json'));
  const forged = { ...status, state: hostile('state'), problems: [{ code: 'x', message: hostile('problem') }] };
  repo.git('switch', '--quiet', '--create', `status/${path('station').replaceAll(/[ *:]/g, '')}`, 'status/edge');
  repo.write('status.json', JSON.stringify(forged)).commit(repo.git('log', '-1', '--format=%B'));
  await check('fleet', 'station\\u202e', 'state', 'problem');

  // The controls: the search above does find such things, and the policy would stop markup if the page let some through.
  await page.evaluate((text) => document.querySelector('h1').append(text), hostile('raw'));
  assert.equal((await dangers(page)).length, 1);
  await assert.rejects(
    page.evaluate((markup) => (document.querySelector('h1').innerHTML = markup), MARKUP),
    /TrustedHTML/,
  );
  page.faults.length = 0;
});
