// Each action on the page, by a user of the identity provider, against a real daemon.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { EXAMPLE } from '../support/repo.js';
import { board, folderWith, ROLES, teamStation } from '../ui/setup.js';
import { act, assertSound, button, gone, link, open, see, settled, visit } from './browser.js';

async function signedIn(t, { daemon, identity }, user, path = '') {
  const page = await open(t, `${daemon.address}/ui/#/${path}`, { others: [identity.issuer] });
  await button(page, 'Sign in with your identity provider').click();
  await page.locator('[name=login]').fill(user);
  await page.locator('[name=password]').fill('any');
  await page.getByRole('button').click();
  await button(page, 'Continue').click();
  await page.locator('.shell').waitFor();
  await settled(page);
  return page;
}

function withNotes(repo) {
  for (const path of ['artifacts/notes.js', 'plugins/notes.yaml', 'grants/notes.yaml'])
    repo.write(path, readFileSync(join(EXAMPLE, path)));
}

test('each action works, and is recorded with who took it', async (t) => {
  const world = await teamStation(t, withNotes);
  const { repo, daemon, ask, land, invoke, use, waiting } = world;
  const [page, approver] = [await signedIn(t, world, 'operator'), await signedIn(t, world, 'approver', 'inbox')];
  const lastAction = async () => {
    const { lever, by, why } = (await daemon.run('log')).entries.findLast(({ kind }) => kind === 'operator');
    return [lever, by, why];
  };
  const taken = async (verb, lever, shown, on = page) => {
    await act(on, verb, `for ${lever}`);
    await see(on, shown);
    await on.getByRole('dialog').waitFor({ state: 'detached' });
    assert.deepEqual(await lastAction(), [lever, on === page ? 'user:operator' : 'user:approver', `for ${lever}`]);
  };

  await t.test('suspend and resume', async () => {
    await see(page, 'All is well');
    await button(page, 'Suspend').click();
    await page.getByRole('dialog').waitFor();
    await assertSound(page, 'the dialog');
    await button(page, 'Close').click();
    await taken('Suspend', 'suspend', 'user:operator suspended it');
    await taken('Resume', 'resume', 'All is well');
  });

  await t.test('revoke and restore', async () => {
    await link(page, 'a').click();
    await taken('Revoke', 'revoke', 'plugin_revoked');
    await assert.rejects(invoke('a.version'), { code: 'plugin_revoked' });
    await taken('Restore', 'restore', 'a is no longer revoked');
    assert.equal((await invoke('a.version')).output, '1');
  });

  await t.test('retry, of a rejection that comes while the page is open', async () => {
    repo.manifest('a', 'bad');
    await land();
    await see(page, 'Checks on the refused change');
    await taken('Retry', 'retry', 'The pass has ended, and a is rejected');
    repo.revert();
    await ask('reconcile');
    await gone(page, 'Checks on the refused change');
  });

  await t.test('cancel', async () => {
    await visit(page, 'calls');
    const running = invoke('a.do', [['until', 'never']]);
    await link(page, 'a.do').click();
    await taken('Cancel call', 'cancel', 'user:operator cancelled it');
    assert.equal((await running).state, 'cancelled');
  });

  await t.test('undo, which leaves a file that has changed again', async () => {
    const folder = folderWith(t, { 'a.txt': 'old\n' });
    const effects = [
      ['write', 'a.txt', 'new\n'],
      ['write', 'b.txt', 'new\n'],
    ];
    const { invocation } = await use('mcp:agent', 'a.do', { effects }, { folder });
    writeFileSync(join(folder, 'b.txt'), 'mine\n');
    await visit(page, `calls/${invocation}`);
    await see(page, '-old');
    await taken('Undo', 'undo', 'Put back 1 path. 1 path stayed as found');
    await see(page, 'Undone by user:operator');
    assert.deepEqual(
      ['a.txt', 'b.txt'].map((name) => readFileSync(join(folder, name), 'utf8')),
      ['old\n', 'mine\n'],
    );
  });

  await t.test('apply and drop, and neither if the copy changes while the dialog is open', async () => {
    const folder = folderWith(t, {});
    await visit(page, 'inbox');
    await see(page, 'No copy has changes');
    await ask('allocation_create', { name: 'draft', from: folder });
    const write = (text) =>
      invoke(
        'a.do',
        [
          ['write', 'keep.txt', text],
          ['write', 'junk.txt', text],
        ],
        { allocation: 'draft' },
      );
    await write('first\n');
    await button(page, 'Apply 2 changes').click();
    await write('second\n');
    await see(page, 'This copy has changed');
    await see(page, '+first');
    await button(page.getByRole('dialog'), 'Apply 2 changes').click();
    await see(page, 'draft has changed since its diff was shown');
    await button(page, 'Close').click();

    await button(page, 'Show the new diff').click();
    await see(page, '+second');
    await page.getByLabel('Include junk.txt').uncheck();
    for (const wait of [gone, see]) {
      await page.locator('summary', { hasText: 'draft' }).click();
      await wait(page, '+second');
    }
    await taken('Apply 1 change', 'allocation_apply', 'Applied 1 change');
    await gone(page, 'keep.txt');
    await page.getByLabel('Include junk.txt').check();
    await taken('Drop 1 change', 'allocation_drop', 'No copy has changes');
    assert.deepEqual(
      [readFileSync(join(folder, 'keep.txt'), 'utf8'), existsSync(join(folder, 'junk.txt'))],
      ['second\n', false],
    );
  });

  await t.test("approve and deny, with the whole input, and not one's own call", async () => {
    const long = await waiting('token:bot', {
      wait: 'it asks',
      text: `${'word '.repeat(20_000)}the end`,
      code: 'first line\nsecond line',
      number: '\ud800#9007199254740993',
    });
    await see(approver, 'word the end');
    await see(approver, '"number": 9007199254740993');
    await see(approver, /^second line$/);
    await see(page, 'You may not approve calls');
    await taken('Approve', 'approve', 'No call waits', approver);
    assert.equal((await long.outcome).output, '1');

    const own = await waiting('user:approver');
    await see(approver, 'This is your own call');
    assert.equal(await button(approver, 'Approve').count(), 0);
    await taken('Deny', 'deny', 'No call waits', approver);
    assert.equal((await own.outcome).error.code, 'approval_denied');
  });

  await t.test('the view of the notes example adds and removes a note', async () => {
    await visit(page, 'plugins/notes');
    await link(page, 'View').click();
    await page.getByLabel('Text').fill('buy milk');
    await button(page, 'Add note').click();
    await see(page, 'notes/000001.txt');
    assert.equal(await page.getByLabel('Text').inputValue(), '');
    assert.deepEqual((await invoke('notes.list')).output, ['buy milk']);
    await button(page, 'Remove').click();
    await see(page, 'No rows');
    await link(page, 'notes.remove succeeded').click();
    await see(page.locator('.facts'), 'user:operator');

    await visit(approver, 'plugins/notes');
    assert.equal(
      await approver.getByRole('link', { name: 'View', exact: true }).or(button(approver, 'Revoke')).count(),
      0,
    );
    await visit(approver, 'plugins/notes/view');
    await see(approver, 'station.yaml does not let approver operate');
  });

  await t.test(
    'a form sends each kind of field, and a view of a replaced plugin says that it can no longer act',
    async () => {
      const fields = [
        { name: 'reset', label: 'A text' },
        { name: 'number', label: 'A number', type: 'number' },
        { name: 'flag', label: 'A flag', type: 'checkbox' },
        { name: 'choice', label: 'A choice', type: 'choice', choices: ['one', 'two'] },
        { name: 'unfilled', label: 'Unfilled' },
      ];
      await invoke('a.do', [
        [
          'write',
          'view.json',
          JSON.stringify({ blocks: [{ form: { label: 'Send', action: 'board.echo', input: { fixed: 1 }, fields } }] }),
        ],
      ]);
      await visit(page, 'plugins/board/view');
      await page.getByLabel('A text').fill('x');
      await page.getByLabel('A number').fill('1234567890123456789');
      assert.ok(await page.getByLabel('A number').evaluate((input) => input.validity.rangeOverflow));
      await page.getByLabel('A number').fill('1.5');
      await page.getByLabel('A flag').check();
      await page.getByLabel('A choice').selectOption('two');
      await assertSound(page, 'a form');
      await button(page, 'Send').click();
      const id = (await link(page, 'board.echo succeeded').getAttribute('href')).split('/').at(-1);
      assert.deepEqual((await daemon.run('log', id)).output, {
        fixed: 1,
        reset: 'x',
        number: 1.5,
        flag: true,
        choice: 'two',
      });

      board(repo, '2');
      await land();
      await see(page, 'board was replaced after this view was drawn, so it can no longer act');
      assert.ok(await button(page, 'Send').isDisabled());
      await button(page, 'Draw again').click();
      await see(page, 'generation 2');
      await button(page, 'Send').click();
      await see(page, 'board.echo succeeded');
    },
  );

  await t.test('a user who loses their role is left with their own calls', async () => {
    await visit(page, 'history');
    await see(page, 'user:approver ran deny');
    repo.edit('station.yaml', { ui: { approve: ROLES.approve } });
    await land();
    await see(page, 'user:operator has no role on this station');
    assert.deepEqual(await page.locator('.side nav a').allInnerTexts(), ['Inbox', 'Calls']);
    await link(page, 'your own calls').click();
    await see(page, 'board.echo');
    assert.equal(await page.getByText('mcp:agent').count(), 0);
    await assertSound(page, "a caller's calls");
  });

  await t.test('signing out', async () => {
    await page.locator('.account summary').click();
    await button(page, 'Sign out').click();
    await see(page, 'Sign in with your identity provider');
    await assertSound(page, 'the sign-in');
  });
});
