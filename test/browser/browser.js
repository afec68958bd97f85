// Chromium, and the checks that every state of the page must pass.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after } from 'node:test';
import { AxeBuilder } from '@axe-core/playwright';
import { chromium } from 'playwright-core';
import { atEnd } from '../support/story.js';

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 720 };

const browser = await chromium.launch({
  executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
  args: ['--disable-gpu', '--disable-quic'],
});
after(() => browser.close());

/** A new browser profile at `url`. The test fails if the page throws, breaks its own policy, or asks any origin but those of `url` and `others`. */
export async function open(t, url, { others = [], ...options } = {}) {
  const context = await browser.newContext({ viewport: DESKTOP, locale: 'en-GB', ...options });
  const [origins, faults] = [[new URL(url).origin, ...others], []];
  await context.route(
    (asked) => !origins.includes(asked.origin),
    (route) => {
      // A provider's own pages may load what they like.
      if (route.request().frame().url().startsWith(origins[0])) faults.push(route.request().url());
      return route.abort();
    },
  );
  const page = await context.newPage();
  page.setDefaultTimeout(20_000);
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('dialog', (dialog) => faults.push(dialog.message()));
  page.on('console', (line) => /Content Security Policy|TrustedHTML/.test(line.text()) && faults.push(line.text()));
  atEnd(t, async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return Object.assign(page, { faults });
}

export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();
export const gone = (within, text) => within.getByText(text).first().waitFor({ state: 'hidden' });
export const button = (within, name) => within.getByRole('button', { name, exact: true });
export const link = (within, name) => within.getByRole('link', { name, exact: true }).first();

export async function settled(page) {
  await page.locator('h1').waitFor();
  await page.waitForFunction(() => !document.querySelector('.loading, [aria-busy=true]'));
}

export async function visit(page, path) {
  await page.goto(`${page.url().split('#')[0]}#/${path}`);
  await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))));
  await settled(page);
}

/** Presses an action's button, gives a reason in its dialog, and confirms. */
export async function act(page, verb, why = '') {
  await button(page, verb).first().click();
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Reason').fill(why);
  await button(dialog, verb).click();
}

export async function axeFaults(page) {
  // The default mode opens a second page for each run.
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  return violations
    .filter(({ impact }) => ['serious', 'critical'].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}

export const overflows = (page) => page.evaluate(() => document.documentElement.scrollWidth > innerWidth);

export async function assertSound(page, what) {
  assert.deepEqual(await axeFaults(page), [], what);
  assert.equal(await overflows(page), false, `${what} is wider than the screen`);
}
