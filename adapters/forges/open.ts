import { StationError } from '../../schemas/errors.js';
import { clip, plain } from '../../schemas/text.js';
import { Api } from './api.js';
import type { Dialect, Forge, ForgeAddress } from './forge.js';
import { gitea, github } from './github.js';
import { gitlab } from './gitlab.js';

const DIALECTS = { github, gitlab, gitea };

const PROPOSAL_MARKER = '<!-- stationmaster: proposal -->';
const CUT_SHORT = '> **This is cut short: it is too long for one comment.** The log of the job has all of it.\n\n';

/** Truncates at a line break, so no code span is cut open. The notice goes first, where no markup can hide it. */
function truncated(dialect: Dialect, marker: string, text: string): string {
  const markdown = dialect.escapeCommands?.(text) ?? text;
  const whole = `${marker}\n\n${markdown}`;
  if (Buffer.byteLength(whole) <= dialect.comment_bytes) return whole;
  const room = Buffer.from(`${marker}\n\n${CUT_SHORT}${markdown}`).subarray(0, dialect.comment_bytes);
  return room.subarray(0, room.lastIndexOf('\n')).toString();
}

/** `maxWait_ms` is the total time that may be spent waiting for rate limits to reset. */
export function openForge({ kind, api, repo }: ForgeAddress, token: string, maxWait_ms: number): Forge {
  const dialect = DIALECTS[kind](new Api(api, token, maxWait_ms), repo, api);
  return {
    async headOf(pull) {
      const head = await dialect.headOf(pull);
      if (typeof head === 'string' && /^[0-9a-f]{40}$/.test(head)) return head;
      throw new StationError('forge_failed', `${api} does not say which commit the pull request is at`);
    },
    async upsertComment(pull, topic, markdown) {
      const marker = `<!-- stationmaster: ${topic} -->`;
      const body = truncated(dialect, marker, markdown);
      const self = await dialect.self();
      // The author is checked too: anyone can type the marker, and could then edit what we put in their comment.
      for await (const comment of dialect.comments(pull)) {
        if (comment.author !== self || !comment.body.startsWith(marker)) continue;
        await dialect.editComment(pull, comment.id, body);
        return;
      }
      await dialect.addComment(pull, body);
    },
    async setStatus(commit, status) {
      // GitHub refuses a description that has a four-byte UTF-8 character.
      const line = plain(status.description).replace(/[\u{10000}-\u{10ffff}]/gu, '\ufffd');
      await dialect.setStatus(commit, { ...status, description: clip(line, dialect.description_chars) });
    },
    async openPullRequest({ markdown, ...request }) {
      const page = await dialect.openPullRequest({
        ...request,
        markdown: truncated(dialect, PROPOSAL_MARKER, markdown),
      });
      if (typeof page === 'string' && /^https?:\/\/[!-~]+$/.test(page)) return page;
      throw new StationError('forge_failed', `${api} does not say where the pull request is`);
    },
  };
}
