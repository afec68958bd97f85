// GitHub's and GitLab's APIs as their documentation describes them, on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export const TOKEN = 'forge-token-0123456789';

const KINDS = {
  github: {
    root: '/api/v3',
    repo: '/repos/ops/config',
    comments: '/issues/7/comments',
    edit: ['PATCH', /^\/issues\/comments\/(\d+)$/],
    page: 30,
    body: 65_536,
    description: 140,
    states: ['error', 'failure', 'pending', 'success'],
    shown: ({ author, ...rest }) => ({ ...rest, user: { login: author } }),
  },
  gitlab: {
    root: '/api/v4',
    repo: '/projects/ops%2Fconfig',
    comments: '/merge_requests/7/notes',
    edit: ['PUT', /^\/merge_requests\/7\/notes\/(\d+)$/],
    page: 20,
    body: 1_000_000,
    description: 255,
    states: ['pending', 'running', 'success', 'failed', 'canceled', 'skipped'],
    shown: ({ author, ...rest }) => ({ ...rest, author: { username: author } }),
  },
};

/**
 * Holds ops/config and its pull request 7. The token's user is `bot`. Each of `answers`, a [status, headers, body],
 * answers one request in place of the API. With `read_only`, the token may write nothing.
 */
export async function serveForge(t, kind) {
  const rules = KINDS[kind];
  const forge = { comments: [], statuses: [], commands: [], requests: [], answers: [], read_only: false };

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
    if (body.length > rules.body) return [422, {}, { message: 'Body is too long' }];
    if (kind === 'gitlab') forge.commands.push(...(body.match(/^\/\w+/gm) ?? []));
    if (!comment) forge.comments.push((comment = { id: forge.comments.length + 1, author: 'bot' }));
    return [200, {}, rules.shown(Object.assign(comment, { body }))];
  }

  function status(commit, { name, context = name, state, description, target_url }) {
    const wide = kind === 'github' && /[\u{10000}-\u{10ffff}]/u.test(description);
    if (wide || description.length > rules.description || !rules.states.includes(state))
      return [422, {}, { message: 'Validation Failed' }];
    const last = forge.statuses.findLast((old) => old.commit === commit && old.context === context);
    if (kind === 'gitlab' && state === 'pending' && last?.state === state)
      return [400, {}, { message: 'Cannot transition status via :enqueue from :pending' }];
    forge.statuses.push({ commit, context, state, description, target_url });
    return [201, {}, {}];
  }

  function answer({ method, headers }, url, body) {
    if (headers.authorization !== `Bearer ${TOKEN}`) return [401, {}, { message: 'Bad credentials' }];
    if (kind === 'github' && url.pathname === '/api/graphql') return [200, {}, { data: { viewer: { login: 'bot' } } }];
    if (kind === 'gitlab' && url.pathname === '/api/v4/user') return [200, {}, { username: 'bot' }];
    if (forge.read_only && method !== 'GET') return [403, {}, { message: 'Resource not accessible by integration' }];
    const path = url.pathname.split(rules.root + rules.repo)[1] ?? '';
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
  t.after(() => server.close().closeAllConnections());
  const api = `http://127.0.0.1:${server.address().port}${rules.root}`;
  return Object.assign(forge, { api, address: { kind, api, repo: 'ops/config' } });
}
