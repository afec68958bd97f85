import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { field, type Api } from './api.js';
import type { Dialect } from './forge.js';

const STATES = { pending: 'pending', success: 'success', failure: 'failed', error: 'failed' };

export function gitlab(api: Api, repo: string): Dialect {
  const base = `/projects/${encodeURIComponent(repo)}`;
  const notes = (pull: number): string => `${base}/merge_requests/${pull}/notes`;
  return {
    comment_bytes: LIMITS.gitlab_comment_bytes,
    description_chars: LIMITS.gitlab_description_chars,
    // GitLab runs a line such as /merge in a comment as a command, with the token's permissions.
    escapeCommands: (body) => body.replace(/^\//gm, '\u2060/'),
    self: async () => api.identity(field(await api.send('GET', '/user'), 'username')),
    headOf: async (pull) => field(await api.send('GET', `${base}/merge_requests/${pull}`), 'sha'),
    comments: (pull) => api.comments(`${notes(pull)}?per_page=100&order_by=created_at&sort=asc`, 'author', 'username'),
    addComment: (pull, body) => api.send('POST', notes(pull), { body }),
    editComment: (pull, id, body) => api.send('PUT', `${notes(pull)}/${id}`, { body }),
    async setStatus(commit, { context, state, description, url, pipeline: pipeline_id, branch: ref }) {
      const status = { name: context, state: STATES[state], description, target_url: url, pipeline_id, ref };
      await api.send('POST', `${base}/statuses/${commit}`, status).catch((error: unknown) => {
        if (ref && error instanceof StationError && error.code === 'forge_refused')
          throw new StationError(
            error.code,
            `${error.message} (if ${ref} is protected, the token must be allowed to merge into it)`,
          );
        // GitLab refuses a change from pending to pending. The status is then already what we want.
        if (!messageOf(error).includes(`Cannot transition status via :enqueue from :${status.state}`)) throw error;
      });
    },
    async openPullRequest({ head, base: target_branch, title, markdown }) {
      const request = { source_branch: head, target_branch, title, description: markdown };
      return field(await api.send('POST', `${base}/merge_requests`, request), 'web_url');
    },
  };
}
