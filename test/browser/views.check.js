// Each view of the demo's station: what it says, in both themes, on a phone, and by keyboard.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
import { atEnd, eventually, scratch } from '../support/story.js';
import { assertSound, button, DESKTOP, link, open, PHONE, see, settled, visit } from './browser.js';

const isRunning = (pid) => {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
};

test('station demo ui leaves a station with something in every view', async (t) => {
  const { code, stderr, json } = await cli(['demo', 'ui', '--dir', join(scratch(t), 'demo'), '--json']);
  assert.equal(code, 0, stderr);
  atEnd(t, () => (process.kill(json.pid), eventually(() => !isRunning(json.pid))));
  const page = await open(t, json.url);
  await settled(page);
  assert.doesNotMatch(page.url(), /link/);

  await visit(page, 'calls?caller=writing-agent&state=succeeded&plugin=notes');
  const call = (await link(page, 'notes.add').getAttribute('href')).slice(2);
  const VIEWS = {
    overview: [
      '',
      '1 problem needs attention',
      '1.0.0 still serves',
      'now posts the field `bcc`',
      'Next: commit a fix',
      '1 blocked',
      'support',
    ],
    inbox: ['inbox', 'notes/000001.txt is protected', 'answers-draft', '+Refunds need an order number'],
    plugins: ['plugins', 'protect-paths', 'rejected'],
    plugin: [
      'plugins/mail',
      'Checks on the refused change',
      'service mail-api: POST on',
      'Called mail-api POST',
      'Send one mail.',
      'Generations',
    ],
    'plugin-view': ['plugins/notes/view', 'Drawn by notes, generation 3', 'Ask about the invoice'],
    calls: ['calls', 'library:support-agent', 'tool_blocked'],
    call: [
      call,
      '"text": "Write up the rejected',
      'protect-paths',
      '+Write up the rejected mail upgrade',
      'Hosts and files',
    ],
    history: [
      'history',
      'Upgrade mail to 1.2.0',
      'limit timeout_ms: 30000 → 10000',
      'rolled back from 1.1.0 to 1.0.0',
      'it was a false alarm',
    ],
    fleet: ['fleet', 'edge', "not this station's commit", 'mail is rejected'],
  };
  for (const [name, [path, ...texts]] of Object.entries(VIEWS))
    await t.test(name, async () => {
      await visit(page, path);
      await page.reload();
      await settled(page);
      for (const [size, viewport] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
        await page.setViewportSize(viewport);
        for (const text of texts) await see(page, text);
        for (const colorScheme of ['light', 'dark']) {
          await page.emulateMedia({ colorScheme });
          await assertSound(page, `${name}, ${size}, ${colorScheme}`);
          const folder = process.env.SCREENSHOTS;
          if (folder)
            await page.screenshot({ path: join(folder, `${name}-${size}-${colorScheme}.png`), fullPage: true });
        }
      }
    });
  await page.setViewportSize(DESKTOP);

  await t.test('filters are in the address, and the way back keeps them', async () => {
    await visit(page, 'calls');
    await page.getByLabel('Plugin').fill('mail');
    await page.getByLabel('State').selectOption('succeeded');
    await page.getByLabel('From').fill('2020-01-01T00:00');
    await button(page, 'Filter').click();
    await eventually(async () => (await page.locator('tbody tr').count()) === 3);
    await link(page, 'mail.send').click();
    await see(page, 'mail-api POST /email');
    await page.goBack();
    assert.equal(await page.getByLabel('Plugin').inputValue(), 'mail');

    await visit(page, 'plugins');
    await page.getByLabel('Plugin or command').pressSequentially('notes.a');
    await eventually(async () => (await page.locator('tbody tr').count()) === 1);
    assert.match(page.url(), /#\/plugins\?search=notes\.a$/);
    await page.getByLabel('Show').selectOption('Not ready');
    await see(page, 'No plugin matches');

    await visit(page, '');
    await button(page, 'Month').click();
    await see(page, '30 days ago');
    await page.getByRole('link', { name: '1 blocked' }).click();
    await see(page, 'tool_blocked');
  });

  await t.test('a chosen theme outlasts a reload', async () => {
    await page.emulateMedia({ colorScheme: 'light' });
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.locator('.account summary').click();
    await page.getByLabel('Theme').selectOption('dark');
    await page.reload();
    await settled(page);
    assert.notEqual(await background(), light);
  });

  await t.test('a button that is pressed as its dialog closes opens the dialog again', async () => {
    await visit(page, 'inbox');
    await button(page, 'Approve').click();
    await page.getByRole('dialog').evaluate((dialog) => {
      const closed = new Promise((resolve) => dialog.addEventListener('close', resolve));
      dialog.close();
      document.activeElement.click();
      return closed;
    });
    await button(page.getByRole('dialog'), 'Close').click();
  });

  await t.test('the waiting call can be approved by keyboard alone', async () => {
    await visit(page, 'fleet');
    const moveTo = async (text, key = 'Tab') => {
      for (
        let presses = 0;
        !(await page.evaluate(() => document.activeElement.textContent)).startsWith(text);
        presses++
      ) {
        assert.ok(presses < 20, `${text} is never reached`);
        await page.keyboard.press(key);
      }
    };
    await moveTo('Inbox', 'Shift+Tab');
    await page.keyboard.press('Enter');
    await see(page, 'is protected');
    assert.equal(await page.evaluate(() => document.activeElement.tagName), 'H1');
    await moveTo('Approve');
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').waitFor();
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').waitFor();
    await page.keyboard.type('it is out of date');
    await page.keyboard.press('Enter');
    await see(page, 'No call waits');
    const entries = async () => (await cli(['log', '--json'], { home: json.home })).json.entries;
    await eventually(async () =>
      (await entries()).some(
        ({ state, approvals }) => state === 'succeeded' && approvals?.[0].why === 'it is out of date',
      ),
    );
  });
});
