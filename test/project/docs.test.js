import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ERROR_PAGE } from '../../scripts/error-page.js';
import { MAIN } from '../support/cli.js';
import { GIT_ENV } from '../support/repo.js';
import { scratch } from '../support/story.js';

const at = (path) => new URL(`../../${path}`, import.meta.url);
const read = (path) => readFileSync(at(path), 'utf8');

test('the error reference is made from the codes', () => {
  assert.equal(read('docs/errors.md'), ERROR_PAGE);
});

test('every link between pages leads somewhere, and the README links every page', () => {
  const pages = readdirSync(at('docs')).map((page) => `docs/${page}`);
  for (const page of ['README.md', ...pages]) {
    for (const [, target] of read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g))
      assert.ok(existsSync(new URL(target, at(page))), `${page}: ${target}`);
  }
  for (const page of pages) assert.ok(read('README.md').includes(`(${page})`), page);
});

test("the README's steps take a new user to their own plugin serving", (t) => {
  const directory = scratch(t);
  mkdirSync(join(directory, 'bin'));
  symlinkSync(MAIN, join(directory, 'bin/station'));
  const [, script] = read('README.md').match(/## Your own plugin.*?```sh\n(.*?)```/s);
  const env = { ...GIT_ENV, PATH: `${join(directory, 'bin')}:${process.env.PATH}` };
  const output = execFileSync('bash', ['-euc', script], { cwd: directory, env, encoding: 'utf8', stdio: 'pipe' });
  assert.match(output, /"greeting": "Hello, world"/);
});
