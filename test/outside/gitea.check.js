// The whole life of a change, on a real Gitea: squash merges, no signers, and the forge's review as the authority.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
import { eventually, startGitea } from '../support/gitea.js';
import { Repo } from '../support/repo.js';
import { scratch } from '../support/story.js';

const REPO = '/repos/ops/config';
const STATIONS = ['edge-1', 'edge-2'];
const [READ, WRITE] = ['workspace-read', 'workspace-write'];

async function station(words, options) {
  const result = await cli(words, options);
  assert.equal(result.code, 0, `station ${words.join(' ')}\n${result.stdout}${result.stderr}`);
  return result;
}

test('a wider grant is reviewed, merged, served, reverted and audited', { timeout: 300_000 }, async (t) => {
  const dir = scratch(t);
  const { url, users } = await startGitea(t, ['ops', 'author', 'bot']);
  const { ops, author, bot } = users;
  const remote = `${url}/ops/config.git`;
  const repo = new Repo(join(dir, 'config'));
  const gitAs = ({ token }, ...words) => repo.git('-c', `http.extraHeader=Authorization: token ${token}`, ...words);
  const onStation = (name, ...words) =>
    station(words, { home: join(dir, name), env: { STATION_GIT_TOKEN: bot.token, STATION_FORGE_TOKEN: bot.token } });
  const statusesOf = async (commit) => {
    const { statuses } = await ops.api('GET', `${REPO}/commits/${commit}/status`);
    return Object.fromEntries(statuses.map(({ context, status }) => [context, status]));
  };

  /** What the workflow does, with the variables that Gitea Actions gives it. */
  async function runCi(number) {
    const pull_request = await eventually('the push to reach the pull request', async () => {
      const pull = await ops.api('GET', `${REPO}/pulls/${number}`);
      return pull.head.sha === repo.git('rev-parse', 'HEAD') && pull;
    });
    writeFileSync(join(dir, 'event.json'), JSON.stringify({ pull_request }));
    const env = {
      GITEA_ACTIONS: 'true',
      GITHUB_API_URL: `${url}/api/v1`,
      GITHUB_SERVER_URL: url,
      GITHUB_REPOSITORY: 'ops/config',
      GITHUB_EVENT_PATH: join(dir, 'event.json'),
      STATION_FORGE_TOKEN: bot.token,
    };
    await station(['verify', '--post', '--base', 'origin/main'], { cwd: repo.directory, env });
    assert.deepEqual(await statusesOf(pull_request.head.sha), { 'station/verify': 'success' });
    const comments = await ops.api('GET', `${REPO}/issues/${number}/comments`);
    return comments.filter(({ user }) => user.login === 'bot');
  }

  async function propose(title) {
    const head = repo.git('branch', '--show-current');
    gitAs(author, 'push', 'origin', head);
    const { number } = await eventually('a pull request', () =>
      author.api('POST', `${REPO}/pulls`, { title, head, base: 'main' }),
    );
    return number;
  }

  async function squash(number) {
    await eventually('the merge', () => ops.api('POST', `${REPO}/pulls/${number}/merge`, { Do: 'squash' }));
    repo.git('switch', 'main');
    gitAs(ops, 'pull', '--ff-only', 'origin', 'main');
    return repo.git('rev-parse', 'HEAD');
  }

  async function converge(commit, granted) {
    for (const name of STATIONS) {
      const { json } = await onStation(name, 'reconcile', '--json');
      assert.deepEqual([json.commit, json.authority, json.plugins[0].granted], [commit, 'forge-review', granted]);
    }
    assert.deepEqual(await statusesOf(commit), { 'station/edge-1': 'success', 'station/edge-2': 'success' });
  }

  await ops.api('POST', '/user/repos', { name: 'config', private: true, default_branch: 'main' });
  for (const name of ['author', 'bot']) await ops.api('PUT', `${REPO}/collaborators/${name}`, { permission: 'write' });
  await station(['init', repo.directory, '--forge', 'gitea', '--owner', '@ops']);
  const first = repo
    .manifest('notes', '1.0.0', { capabilities: [READ] })
    .grant('notes', { capabilities: [READ] })
    .commit('Add notes');
  repo.git('remote', 'add', 'origin', remote);
  gitAs(ops, 'push', 'origin', 'main');
  for (const name of STATIONS) {
    await onStation(name, 'follow', remote, '--name', name);
    await onStation(name, 'forge', 'set', 'gitea');
  }
  await converge(first, [READ]);

  const reviewersOf = async (number) =>
    ((await ops.api('GET', `${REPO}/pulls/${number}`)).requested_reviewers ?? []).map(({ login }) => login);
  repo.git('switch', '--create', 'new-version');
  repo.manifest('notes', '1.0.1', { capabilities: [READ] }).commit();
  const unowned = await propose('A new version, with the same authority');

  repo.git('switch', '--create', 'widen', 'main');
  repo.grant('notes').commit();
  const number = await propose('Let notes write');
  await eventually('CODEOWNERS to ask an operator', async () => (await reviewersOf(number)).includes('ops'));
  assert.deepEqual(await reviewersOf(unowned), []);
  await author.api('POST', `${REPO}/issues/${number}/comments`, { body: '<!-- stationmaster: plan -->\n\nNo change.' });
  const [comment] = await runCi(number);
  assert.match(comment.body, /workspace-write/);
  assert.doesNotMatch(comment.body, /1\.1\.0/);

  repo.manifest('notes', '1.1.0').commit();
  gitAs(author, 'push', 'origin', 'widen');
  const comments = await runCi(number);
  assert.deepEqual(
    comments.map(({ id }) => id),
    [comment.id],
  );
  assert.match(comments[0].body, /1\.1\.0/);

  const widened = await squash(number);
  assert.equal(repo.git('rev-parse', `${widened}^@`), first);
  await converge(widened, [READ, WRITE]);
  const whileWide = new Date().toISOString();

  repo.git('switch', '--create', 'revert');
  repo.revert(widened);
  const revert = await propose('Take the write access back');
  await runCi(revert);
  const reverted = await squash(revert);
  await converge(reverted, [READ]);

  const cwd = join(dir, 'fresh');
  gitAs(ops, 'clone', remote, cwd);
  const audit = async (...words) => (await station(['audit', ...words], { cwd, home: join(dir, 'no-home') })).stdout;
  const [then, now] = [await audit('--at', whileWide), await audit()];
  for (const name of STATIONS) {
    assert.ok(then.includes(`${name} was ready at ${widened.slice(0, 12)}`), then);
    assert.ok(now.includes(`${name} was ready at ${reverted.slice(0, 12)}`), now);
  }
  assert.match(then, new RegExp(`may use ${WRITE}: since ${widened.slice(0, 12)} by .*Let notes write`));
  assert.doesNotMatch(now, new RegExp(`may use ${WRITE}`));
  const verified = await audit('--verify');
  for (const name of STATIONS) assert.ok(verified.includes(name), verified);
});
