import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { postToForge } from '../../dist/host/repo/forge/post.js';
import { serveForge, TOKEN } from '../support/forge.js';
import { scratch } from '../support/story.js';

const [HEAD, MERGE] = ['a'.repeat(40), 'b'.repeat(40)];

/** Posts with these variables alone. Gives what it said. */
async function post(t, env) {
  const [real, write] = [process.env, t.mock.method(process.stderr, 'write', () => true)];
  process.env = env;
  try {
    await postToForge({ markdown: 'The plan', outcome: { state: 'success', summary: 'passed' } }, (message) =>
      process.stderr.write(`${message}\n`),
    );
    return write.mock.calls.map((call) => call.arguments[0]).join('');
  } finally {
    process.env = real;
    write.mock.restore();
  }
}

function actions(t, server, head_repo) {
  const dir = scratch(t);
  const [head, base] = [{ sha: HEAD, repo: { full_name: head_repo } }, { repo: { full_name: 'ops/config' } }];
  writeFileSync(join(dir, 'event.json'), JSON.stringify({ pull_request: head_repo && { number: 7, head, base } }));
  return {
    GITHUB_ACTIONS: 'true',
    GITHUB_API_URL: server.api,
    GITHUB_REPOSITORY: 'ops/config',
    GITHUB_EVENT_PATH: join(dir, 'event.json'),
    GITHUB_SHA: MERGE,
    GITHUB_TOKEN: TOKEN,
  };
}

const checks = ({ statuses }) => statuses.map(({ commit, context, state }) => [commit, context, state]);

test('in GitHub Actions the check lands on the head, not on the merge commit', async (t) => {
  const server = await serveForge(t, 'github');
  await post(t, actions(t, server, 'ops/config'));
  assert.deepEqual(checks(server), [[HEAD, 'station/verify', 'success']]);
  assert.match(server.comments[0].body, /The plan/);
  await assert.rejects(post(t, actions(t, server)), { code: 'forge_unknown', message: /not run for a pull request/ });
  await assert.rejects(post(t, {}), { code: 'forge_unknown' });
  const elsewhere = { ...actions(t, server, 'ops/config'), STATION_FORGE_API: server.api };
  await assert.rejects(post(t, elsewhere), { code: 'forge_token_missing' });
});

/** The variables of a merged-results pipeline, which `server` then has. */
function gitlab(server, ref = 'refs/merge-requests/7/merge') {
  const id = server.pipelines.push({ id: server.pipelines.length + 1, sha: MERGE, ref, checks: [] });
  return {
    GITLAB_CI: 'true',
    CI_API_V4_URL: server.api,
    CI_MERGE_REQUEST_PROJECT_PATH: 'ops/config',
    CI_MERGE_REQUEST_IID: '7',
    CI_MERGE_REQUEST_SOURCE_BRANCH_SHA: HEAD,
    CI_COMMIT_SHA: MERGE,
    CI_PIPELINE_ID: String(id),
    STATION_FORGE_TOKEN: `${TOKEN}\r\n`,
  };
}

test("in GitLab CI each config root has its own comment, and its own check in the job's pipeline", async (t) => {
  const server = await serveForge(t, 'gitlab');
  const [env] = [gitlab(server), gitlab(server)];
  for (const STATION_FORGE_SCOPE of ['staging', 'prod', 'prod']) await post(t, { ...env, STATION_FORGE_SCOPE });
  assert.equal(server.comments.length, 2);
  assert.match(server.comments[0].body, new RegExp(`As of commit ${HEAD}`));
  assert.deepEqual(
    server.pipelines.map((pipeline) => pipeline.checks),
    [['station/verify/staging', 'station/verify/prod', 'station/verify/prod'], []],
  );
  await post(t, { ...env, STATION_FORGE_COMMIT: HEAD });
  assert.deepEqual(checks(server).at(-1), [HEAD, 'station/verify', 'success']);
});

test("a job of an earlier push sets its own check, and leaves the head's comment alone", async (t) => {
  for (const kind of ['github', 'gitlab']) {
    const server = await serveForge(t, kind);
    const env = kind === 'github' ? actions(t, server, 'ops/config') : gitlab(server);
    server.head = 'c'.repeat(40);
    assert.match(await post(t, env), /Left the comment alone: the pull request has moved on to c{12}/);
    assert.deepEqual([server.comments.length, server.statuses.length], [0, 1]);
    server.head = HEAD;
    await post(t, env);
    assert.equal(server.comments.length, 1);
  }
});

test('on GitLab a protected token is explained, and a protected branch costs only the check', async (t) => {
  const server = await serveForge(t, 'gitlab');
  const env = gitlab(server, 'main');
  await assert.rejects(post(t, { ...env, STATION_FORGE_TOKEN: '' }), ({ problem }) =>
    /not protected/.test(problem.hint),
  );
  assert.match(await post(t, env), /Posted the comment.*Did not set station\/verify: .*may merge/s);
  server.may_merge = true;
  assert.match(await post(t, env), /Set station\/verify to success/);
});

test("Gitea's job token may comment but not set the check, which fails the job only on GitHub", async (t) => {
  const permissions = { contents: 'read', 'pull-requests': 'write' };
  const [gitea, github] = [await serveForge(t, 'gitea'), await serveForge(t, 'github')];
  gitea.permissions = github.permissions = permissions;
  const env = { ...actions(t, gitea, 'ops/config'), GITEA_ACTIONS: 'true' };
  assert.match(await post(t, env), /Posted the comment.*Did not set station\/verify: .*write the code/s);
  await assert.rejects(post(t, actions(t, github, 'ops/config')), { code: 'forge_refused' });
  gitea.permissions = { contents: 'read' };
  await assert.rejects(post(t, env), { code: 'forge_refused' });
});

test("a merge queue's commit gets the check and no comment", async (t) => {
  const server = await serveForge(t, 'github');
  const env = actions(t, server);
  writeFileSync(env.GITHUB_EVENT_PATH, JSON.stringify({ merge_group: { head_sha: MERGE } }));
  await post(t, env);
  assert.deepEqual([checks(server), server.comments], [[[MERGE, 'station/verify', 'success']], []]);
});

test("a read-only token is explained on a fork's pull request, and an error on any other", async (t) => {
  const server = Object.assign(await serveForge(t, 'github'), { read_only: true });
  assert.match(await post(t, actions(t, server, 'stranger/config')), /^Not posted: .* from a fork/);
  await assert.rejects(post(t, actions(t, server, 'ops/config')), { code: 'forge_refused' });
});
