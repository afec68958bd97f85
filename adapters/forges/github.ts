import { LIMITS } from '../../schemas/limits.js';
import { field, type Api } from './api.js';
import type { Dialect } from './forge.js';

export function github(api: Api, repo: string, root: string): Dialect {
  const base = `/repos/${repo}`;
  return {
    comment_bytes: LIMITS.github_comment_bytes,
    description_chars: LIMITS.github_description_chars,
    // GET /user refuses Actions and app tokens, but GraphQL takes them. Enterprise Server has it beside /v3.
    async self() {
      const path = root.endsWith('/v3') ? '/../graphql' : '/graphql';
      const answer = await api.send('POST', path, { query: '{ viewer { login } }' });
      return api.identity(field(answer, 'data', 'viewer', 'login'));
    },
    headOf: async (pull) => field(await api.send('GET', `${base}/pulls/${pull}`), 'head', 'sha'),
    comments: (pull) => api.comments(`${base}/issues/${pull}/comments?per_page=100`, 'user', 'login'),
    addComment: (pull, body) => api.send('POST', `${base}/issues/${pull}/comments`, { body }),
    editComment: (_pull, id, body) => api.send('PATCH', `${base}/issues/comments/${id}`, { body }),
    setStatus: (commit, { context, state, description, url }) =>
      api.send('POST', `${base}/statuses/${commit}`, { context, state, description, target_url: url }),
    openPullRequest: async ({ markdown, ...request }) =>
      field(await api.send('POST', `${base}/pulls`, { ...request, body: markdown }), 'html_url'),
  };
}

/** Gitea has GitHub's API for these calls. It documents no size limits, and lists all comments on one page. */
export function gitea(api: Api, repo: string, root: string): Dialect {
  return {
    ...github(api, repo, root),
    self: async () => api.identity(field(await api.send('GET', '/user'), 'login')),
  };
}
