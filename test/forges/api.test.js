import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openForge } from '../../dist/adapters/forges/open.js';
import { usualAddress } from '../../dist/host/repo/forge/address.js';
import { serveForge, TOKEN } from '../support/forge.js';

const COMMIT = 'a'.repeat(40);
const STATUS = { context: 'station/edge', state: 'success', description: 'ready' };
const MARKER = '<!-- stationmaster: plan -->';

async function open(t, kind, patience_ms = 0) {
  const server = await serveForge(t, kind);
  return [server, openForge(server.address, TOKEN, patience_ms)];
}

for (const kind of ['github', 'gitlab']) {
  test(`${kind}: our comment is found on the third page, past a stranger's copy of its marker`, async (t) => {
    const [server, forge] = await open(t, kind);
    for (let id = 1; id <= 230; id++) server.comments.push({ id, author: 'stranger', body: `${MARKER}\n\nmine` });
    await forge.upsertComment(7, 'plan/other', 'another root');
    await forge.upsertComment(7, 'plan', 'first');
    await forge.upsertComment(7, 'plan', 'second');
    assert.ok(server.comments.slice(0, 230).every(({ body }) => body.endsWith('mine')));
    assert.deepEqual(
      server.comments.slice(230).map(({ body }) => body.split('\n').at(-1)),
      ['another root', 'second'],
    );
  });

  test(`${kind}: what is too long is cut between lines, and says so first`, async (t) => {
    const [server, forge] = await open(t, kind);
    await forge.upsertComment(7, 'plan', '- `é😀 line`\n'.repeat(100_000));
    assert.match(server.comments[0].body, /^<!--.*-->\n\n> \*\*This is cut short/);
    assert.ok(server.comments[0].body.endsWith('\n- `é😀 line`'));
    await forge.setStatus(COMMIT, { ...STATUS, state: 'error', description: '😀\n'.repeat(300) });
    assert.equal(server.statuses[0].state, kind === 'gitlab' ? 'failed' : 'error');
    assert.equal(server.statuses[0].description.length, kind === 'gitlab' ? 255 : 140);
  });
}

test('gitlab: no line of a comment is a quick action, and a repeated state is no failure', async (t) => {
  const [server, forge] = await open(t, 'gitlab');
  await forge.upsertComment(7, 'plan', '/approve\n/merge');
  assert.deepEqual(server.commands, []);
  await fetch(`${server.api}/projects/ops%2Fconfig/merge_requests/7/notes`, {
    method: 'POST',
    headers: { authorization: `Bearer ${TOKEN}` },
    body: '{"body":"/merge"}',
  });
  assert.deepEqual(server.commands, ['/merge']);

  for (let i = 0; i < 2; i++) await forge.setStatus(COMMIT, { ...STATUS, state: 'pending' });
  assert.equal(server.statuses.length, 1);
  server.answers.push([400, {}, { message: { name: ['is invalid'] } }]);
  await assert.rejects(forge.setStatus(COMMIT, STATUS), { code: 'forge_failed', message: /is invalid/ });
});

test('a short rate limit is waited out; a long or endless one is told', async (t) => {
  const [server, forge] = await open(t, 'github', 5000);
  const date = new Date(1e12).toUTCString();
  const spent = (prefix, seconds) => ({
    date,
    [`${prefix}ratelimit-remaining`]: '0',
    [`${prefix}ratelimit-reset`]: String(1e9 + seconds),
  });
  server.answers.push([429, { 'retry-after': '0' }], [403, spent('x-', 0)]);
  await forge.setStatus(COMMIT, STATUS);
  assert.equal(server.statuses.length, 1);

  for (const [answer, seconds] of [
    [[403, spent('x-', 900)], 900],
    [[429, spent('', 30)], 30],
    [[429, { date, 'retry-after': new Date(1e12 + 20_000).toUTCString() }], 20],
    [[403, {}, { message: 'You have exceeded a secondary rate limit' }], 60],
  ]) {
    server.answers.push(answer);
    const message = new RegExp(`for ${Number(seconds)} s`);
    await assert.rejects(forge.setStatus(COMMIT, STATUS), { code: 'forge_rate_limited', message });
  }
  server.answers.push(...Array.from({ length: 9 }, () => [429, { 'retry-after': '0' }]));
  await assert.rejects(forge.setStatus(COMMIT, STATUS), { code: 'forge_rate_limited' });
  assert.equal(server.answers.length, 5);
});

test('the token follows no redirect or link, and appears in no error', async (t) => {
  const [[server, forge], [elsewhere]] = [await open(t, 'github'), await open(t, 'github')];
  server.answers.push([307, { location: elsewhere.api }]);
  await assert.rejects(forge.setStatus(COMMIT, STATUS), { code: 'forge_failed', message: /redirect/ });
  server.answers.push(
    [200, {}, { data: { viewer: { login: 'bot' } } }],
    [200, { link: `<${elsewhere.api}/comments?page=2>; rel="next"` }, []],
  );
  await forge.upsertComment(7, 'plan', 'text');
  assert.equal(server.requests.filter((line) => line.startsWith('GET')).length, 2);
  assert.deepEqual(elsewhere.requests, []);

  server.answers.push([401, {}, { message: `no such token: ${TOKEN}` }]);
  await assert.rejects(forge.setStatus(COMMIT, STATUS), { code: 'forge_refused', message: /token: \[token\]$/ });
  assert.throws(() => openForge(server.address, `${TOKEN}\nmore`, 0), { code: 'forge_token_missing' });
});

test('the API and the repository follow from the address of a remote', () => {
  for (const [kind, remote, api, repo] of [
    ['github', 'https://github.com/ops/config.git', 'https://api.github.com', 'ops/config'],
    ['github', 'git@git.example.com:ops/config.git', 'https://git.example.com/api/v3', 'ops/config'],
    ['gitlab', 'ssh://git@git.example.com:2222/a/b/c.git', 'https://git.example.com/api/v4', 'a/b/c'],
    ['gitea', 'http://example.com:3000/git/ops/config', 'http://example.com:3000/git/api/v1', 'ops/config'],
  ])
    assert.deepEqual(usualAddress(kind, remote), { api, repo });
  assert.deepEqual(usualAddress('gitea', '/srv/config'), {});
});
