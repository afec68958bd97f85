// The APIs of GitHub, GitLab and Gitea 1.26 as their documentation and source describe them, on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { atEnd } from './story.js';

export const TOKEN = 'forge-token-0123456789';

const DENIED = [403, {}, { message: 'Resource not accessible by integration' }];

const KINDS = {
  github: {
    root: '/api/v3',
    repo: '/repos/ops/config',
    pull: ['/pulls/7', (sha) => ({ head: { sha } })],
    comments: '/issues/7/comments',
    edit: ['PATCH', /^\/issues\/comments\/(\d+)$/],
    page: 30,
    body: 65_536,
    description: 140,
    states: ['error', 'failure', 'pending', 'success'],
    status_permission: 'statuses',
    shown: ({ author, ...rest }) => ({ ...rest, user: { login: author } }),
  },
  gitlab: {
    root: '/api/v4',
    repo: '/projects/ops%2Fconfig',
    pull: ['/merge_requests/7', (sha) => ({ sha })],
    comments: '/merge_requests/7/notes',
    edit: ['PUT', /^\/merge_requests\/7\/notes\/(\d+)$/],
    page: 20,
    body: 1_000_000,
    description: 255,
    states: ['pending', 'running', 'success', 'failed', 'canceled', 'skipped'],
    shown: ({ author, ...rest }) => ({ ...rest, author: { username: author } }),
  },
};
// Gitea ignores the permission `statuses`, and takes a status only from a token that may write the code.
KINDS.gitea = { ...KINDS.github, root: '/api/v1', status_permission: 'contents' };

/**
 * Holds ops/config and its pull request 7. The token's user is `bot`. Each of `answers`, a [status, headers, body],
 * answers one request in place of the API. With `read_only`, the token may write nothing. With `permissions`, it
 * is a job's token, and has only those of its workflow. It can read the pull request itself once `head` is set.
 *
 * On GitLab every commit is on the branches `change` and `main`. `main` is protected, and `may_merge` says whether the
 * token may merge into it. `pipelines` are oldest first, and each has an `id`, a `sha`, a `ref` and its `checks`.
 */
export async function serveForge(t, kind) {
  const rules = KINDS[kind];
  const forge = { comments: [], statuses: [], commands: [], requests: [], answers: [], read_only: false };
  Object.assign(forge, { permissions: undefined, pipelines: [], may_merge: false });
  const lacks = (permission) => forge.permissions && forge.permissions[permission] !== 'write';

  function list(url) {
    const size = Math.min(100, Number(url.searchParams.get('per_page') ?? rules.page));
    const page = Number(url.searchParams.get('page') ?? 1);
    const newestFirst = kind === 'gitlab' && url.searchParams.get('sort') !== 'asc';
    const all = newestFirst ? forge.comments.toReversed() : forge.comments;
    const link = (number, rel) => (url.searchParams.set('page', number), `<${url}>; rel="${rel}"`);
    const links = [link(1, 'first'), ...(page * size < all.length ? [link(page + 1, 'next')] : [])];
    return [200, { link: links.join(', ') }, all.slice((page - 1) * size, page * size).map(rules.shown)];
  }

  function write(comment, { body }) {
    if (lacks('pull-requests')) return DENIED;
    if (body.length > rules.body) return [422, {}, { message: 'Body is too long' }];
    if (kind === 'gitlab') forge.commands.push(...(body.match(/^\/\w+/gm) ?? []));
    if (!comment) forge.comments.push((comment = { id: forge.comments.length + 1, author: 'bot' }));
    return [200, {}, rules.shown(Object.assign(comment, { body }))];
  }

  /** GitLab puts a status in the newest pipeline that matches. With none, it starts one on `ref` or on the first branch. */
  function addToPipeline(sha, { name, ref, pipeline_id }) {
    const matches = (one) => one.sha === sha && one.ref === (ref ?? one.ref) && one.id === (pipeline_id ?? one.id);
    const found = forge.pipelines.findLast(matches);
    const pipeline = found ?? { id: forge.pipelines.length + 1, sha, ref: ref ?? 'change', checks: [] };
    if (pipeline.ref === 'main' && !forge.may_merge) return false;
    if (!found) forge.pipelines.push(pipeline);
    pipeline.checks.push(name);
    return true;
  }

  function status(commit, body) {
    const { name, context = name, state, description, target_url } = body;
    if (lacks(rules.status_permission)) return DENIED;
    const wide = kind === 'github' && /[\u{10000}-\u{10ffff}]/u.test(description);
    if (wide || description.length > rules.description || !rules.states.includes(state))
      return [422, {}, { message: 'Validation Failed' }];
    const last = forge.statuses.findLast((old) => old.commit === commit && old.context === context);
    if (kind === 'gitlab' && state === 'pending' && last?.state === state)
      return [400, {}, { message: 'Cannot transition status via :enqueue from :pending' }];
    if (kind === 'gitlab' && !addToPipeline(commit, body)) return [403, {}, { message: '403 Forbidden' }];
    forge.statuses.push({ commit, context, state, description, target_url });
    return [201, {}, {}];
  }

  function answer({ method, headers }, url, body) {
    if (headers.authorization !== `Bearer ${TOKEN}`) return [401, {}, { message: 'Bad credentials' }];
    if (kind === 'github' && url.pathname === '/api/graphql') return [200, {}, { data: { viewer: { login: 'bot' } } }];
    if (kind === 'gitlab' && url.pathname === '/api/v4/user') return [200, {}, { username: 'bot' }];
    if (kind === 'gitea' && url.pathname === '/api/v1/user') return [200, {}, { login: 'bot' }];
    if (forge.read_only && method !== 'GET') return DENIED;
    const path = url.pathname.split(rules.root + rules.repo)[1] ?? '';
    if (path === rules.pull[0] && forge.head) return [200, {}, rules.pull[1](forge.head)];
    if (path === rules.comments) return method === 'GET' ? list(url) : write(undefined, body);
    const edited = method === rules.edit[0] && forge.comments[rules.edit[1].exec(path)?.[1] - 1];
    if (edited) return write(edited, body);
    const commit = method === 'POST' && /^\/statuses\/([0-9a-f]{40})$/.exec(path)?.[1];
    return commit ? status(commit, body) : [404, {}, { message: 'Not Found' }];
  }

  const server = createServer(async (request, response) => {
    const body = JSON.parse((await text(request)) || '{}');
    const url = new URL(request.url, `http://${request.headers.host}`);
    forge.requests.push(`${request.method} ${url.pathname}`);
    const [code, headers, json = {}] = forge.answers.shift() ?? answer(request, url, body);
    response.writeHead(code, headers).end(JSON.stringify(json));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close().closeAllConnections());
  const api = `http://127.0.0.1:${server.address().port}${rules.root}`;
  return Object.assign(forge, { api, address: { kind, api, repo: 'ops/config' } });
}
