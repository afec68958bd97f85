import { StationError } from '../../schemas/errors.js';
import { clip, plain } from '../../schemas/text.js';
import { Api } from './api.js';
import type { Dialect, Forge, ForgeAddress } from './forge.js';
import { gitea, github } from './github.js';
import { gitlab } from './gitlab.js';

const DIALECTS = { github, gitlab, gitea };

const PROPOSAL_MARKER = '<!-- stationmaster: proposal -->';
const CUT_SHORT = '> **This is cut short: it is too long for one comment.** The log of the job has all of it.\n\n';

/** Cuts between lines, since half a line could end a code span early. The notice goes first, where nothing can hide it. */
function fitted(dialect: Dialect, marker: string, text: string): string {
  const markdown = dialect.inert?.(text) ?? text;
  const whole = `${marker}\n\n${markdown}`;
  if (Buffer.byteLength(whole) <= dialect.comment_bytes) return whole;
  const room = Buffer.from(`${marker}\n\n${CUT_SHORT}${markdown}`).subarray(0, dialect.comment_bytes);
  return room.subarray(0, room.lastIndexOf('\n')).toString();
}

/** `patience_ms` is how long it may wait, in all, for rate limits to end. */
export function openForge({ kind, api, repo }: ForgeAddress, token: string, patience_ms: number): Forge {
  const dialect = DIALECTS[kind](new Api(api, token, patience_ms), repo, api);
  return {
    async upsertComment(pull, topic, markdown) {
      const marker = `<!-- stationmaster: ${topic} -->`;
      const body = fitted(dialect, marker, markdown);
      const self = await dialect.self();
      // Anyone can type the marker, and could then rewrite the plan that we put in their comment.
      for await (const comment of dialect.comments(pull)) {
        if (comment.author !== self || !comment.body.startsWith(marker)) continue;
        await dialect.editComment(pull, comment.id, body);
        return;
      }
      await dialect.addComment(pull, body);
    },
    async setStatus(commit, status) {
      // GitHub refuses a description with a character of four bytes.
      const line = plain(status.description).replace(/[\u{10000}-\u{10ffff}]/gu, '\ufffd');
      await dialect.setStatus(commit, { ...status, description: clip(line, dialect.description_chars) });
    },
    async openPullRequest({ markdown, ...request }) {
      const page = await dialect.openPullRequest({ ...request, markdown: fitted(dialect, PROPOSAL_MARKER, markdown) });
      if (typeof page === 'string' && /^https?:\/\/[!-~]+$/.test(page)) return page;
      throw new StationError('forge_failed', `${api} does not say where the pull request is`);
    },
  };
}
