// A proposal's commit message and pull request text. The summary and body are untrusted, so they are always quoted.
import { LIMITS } from '../../../schemas/limits.js';
import { clip, codeSpan, plain } from '../../../schemas/text.js';

export interface ProposalText {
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

function subject({ plugin, summary }: ProposalText): string {
  return clip(inert(`Propose ${plugin}: ${summary.trim()}`), LIMITS.proposal_subject_chars);
}

function linesOf(body: string): string[] {
  const text = clip(body.trim(), LIMITS.proposal_body_chars);
  return text ? text.split(/\r?\n/) : [];
}

/** Git reads trailers from the last paragraph, which is always ours. */
export function commitMessage(proposal: ProposalText): string {
  const quoted = linesOf(proposal.body).map((line) => `> ${inert(line)}`.trimEnd());
  return `${[subject(proposal), quoted.join('\n'), `Plugin: ${plain(proposal.plugin)}`].filter(Boolean).join('\n\n')}\n`;
}

export function pullRequestText(proposal: ProposalText, commit: string): { title: string; markdown: string } {
  const lines = [proposal.summary, ...linesOf(proposal.body)].filter((line) => line.trim());
  const quoted = lines.map((line) => `> ${codeSpan(clip(inert(line), LIMITS.proposal_body_chars))}`).join('\n>\n');
  return {
    title: subject(proposal),
    markdown: `A proposal for ${codeSpan(proposal.plugin)}, frozen as ${commit}. In its author's words:\n\n${quoted}\n`,
  };
}
