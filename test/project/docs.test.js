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
const proseOf = (page) => read(page).replaceAll(/^```.*?^```/gms, '');
const PAGES = readdirSync(at('docs'), { recursive: true, encoding: 'utf8' })
  .filter((page) => page.endsWith('.md'))
  .map((page) => `docs/${page}`);

/** The anchors that GitHub makes of a page's headings. */
function anchorsOf(url) {
  const headings = proseOf(url.href.slice(at('').href.length)).matchAll(/^#+ (.+)$/gm);
  return [...headings].map(([, heading]) => {
    const words = heading.toLowerCase().replaceAll(/[^\w -]/g, '');
    return `#${words.replaceAll(' ', '-')}`;
  });
}

test('the error reference is made from the codes', () => {
  assert.equal(read('docs/errors.md'), ERROR_PAGE);
});

const LINKS = ['README.md', ...PAGES].flatMap((page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, target]) => {
    const url = new URL(target, at(page));
    const { hash } = url;
    url.hash = '';
    return { url, hash, name: `${page}: ${target}` };
  }),
);
const linksThatFail = (check) => LINKS.filter((link) => !check(link)).map(({ name }) => name);

test('every link leads to a file, and to a heading if it names one', () => {
  assert.deepEqual(
    linksThatFail(({ url, hash }) => existsSync(url) && (!hash || anchorsOf(url).includes(hash))),
    [],
  );
});

test('the tarball holds every file that its manual links to', () => {
  const shipped = ['README.md', ...JSON.parse(read('package.json')).files];
  assert.deepEqual(
    linksThatFail(({ url }) => shipped.some((path) => `${url.href}/`.startsWith(`${at(path).href}/`))),
    [],
  );
});

test('the README links every page', () => {
  for (const page of PAGES) assert.ok(read('README.md').includes(`(${page})`), page);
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
