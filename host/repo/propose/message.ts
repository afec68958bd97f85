// What a proposal says of itself. Its summary and body are untrusted, so they are quoted wherever they go.
import { LIMITS } from '../../../schemas/limits.js';
import { clip, codeSpan, plain } from '../../../schemas/text.js';

export interface Words {
  plugin: string;
  summary: string;
  body: string;
}

/** Forges act on mentions, on "fixes #1" and on "[skip ci]" in titles and commit messages, even in quotes. */
function inert(line: string): string {
  return plain(line)
    .replace(/[@#!](?=\w)|\bGH-(?=\d)|\/(?=(issues|pull)\/\d)/gi, '$& ')
    .replace(/\[([^[\]]*\b(?:ci|actions)\b[^[\]]*)\]/gi, '($1)');
}

function subject({ plugin, summary }: Words): string {
  return clip(inert(`Propose ${plugin}: ${summary.trim()}`), LIMITS.proposal_subject_chars);
}

function linesOf(body: string): string[] {
  const text = clip(body.trim(), LIMITS.proposal_body_chars);
  return text ? text.split(/\r?\n/) : [];
}

/** Git reads trailers from the last paragraph, which is always ours. */
export function commitMessage(words: Words): string {
  const quoted = linesOf(words.body).map((line) => `> ${inert(line)}`.trimEnd());
  return `${[subject(words), quoted.join('\n'), `Plugin: ${plain(words.plugin)}`].filter(Boolean).join('\n\n')}\n`;
}

export function pullRequestText(words: Words, commit: string): { title: string; markdown: string } {
  const said = [words.summary, ...linesOf(words.body)].filter((line) => line.trim());
  const quoted = said.map((line) => `> ${codeSpan(clip(inert(line), LIMITS.proposal_body_chars))}`).join('\n>\n');
  return {
    title: subject(words),
    markdown: `A proposal for ${codeSpan(words.plugin)}, frozen as ${commit}. In its author's words:\n\n${quoted}\n`,
  };
}
