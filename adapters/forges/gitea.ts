import { field, type Api } from './api.js';
import type { Dialect } from './forge.js';
import { github } from './github.js';

/** Gitea's comments, statuses and pull requests are GitHub's. It states no sizes of its own, and lists all comments on one page. */
export function gitea(api: Api, repo: string, root: string): Dialect {
  return {
    ...github(api, repo, root),
    self: async () => api.identity(field(await api.send('GET', '/user'), 'login')),
  };
}
