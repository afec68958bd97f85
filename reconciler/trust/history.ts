// R2. History moves forward: a head of which the last trusted commit is no ancestor is held.
import { short } from '../../schemas/digest.js';
import { problem, type Problem } from '../../schemas/errors.js';
import type { Source } from '../ports.js';

export interface Anchors {
  /** The last trusted commit. Before the first pass there is none. */
  trusted: string | undefined;
  /** A commit that the operator vouches for and that is not yet trusted: the root, or an accepted one. */
  vouched: string | undefined;
}

export interface History {
  /** Newly trusted commits, oldest first. */
  commits: string[];
  /** Why the head is not among them, unless it was trusted already. */
  held: Problem | undefined;
}

export async function checkHistory(source: Source, head: string, { trusted, vouched }: Anchors): Promise<History> {
  const afterVouched = vouched && (await source.since(vouched, head));
  // An accepted history may repeat commits that were trusted before, so it counts as one step, and is not replayed.
  if (afterVouched && trusted) return { commits: [head], held: undefined };
  if (afterVouched) return { commits: [vouched, ...afterVouched.map(({ oid }) => oid)], held: undefined };
  const afterTrusted = trusted && (await source.since(trusted, head));
  if (afterTrusted) return { commits: afterTrusted.map(({ oid }) => oid), held: undefined };
  const message = `history was rewritten: ${short(head)} does not descend from the trusted commit ${short(trusted ?? vouched ?? '')}, so it is held`;
  const hint = `restore the branch, or review the new history and run \`station accept ${short(head)}\``;
  return { commits: [], held: problem('history_rewritten', message, { hint }) };
}
