// Ancestry queries. They use only parent links, since an author can put any date on a commit.
import type { ParsedCommit } from './objects.js';

export type ReadCommit = (oid: string) => Promise<ParsedCommit>;

/** The one commit at or before `head` whose id starts with `prefix`. */
export async function findCommit(read: ReadCommit, prefix: string, head: string): Promise<ParsedCommit | undefined> {
  const wanted = prefix.toLowerCase();
  if (!/^[0-9a-f]{4,40}$/.test(wanted)) return undefined;
  const reached = new Set([head]);
  for (const oid of reached) {
    if (oid === wanted) return read(oid);
    for (const parent of (await read(oid)).parents) reached.add(parent);
  }
  const [match, second] = [...reached].filter((oid) => oid.startsWith(wanted));
  return match && !second ? read(match) : undefined;
}

/**
 * The first-parent commits of `head` that descend from `base`, oldest first; undefined if `head` is not among them.
 *
 * The walk goes back from `head`, and usually ends when the first-parent line meets `base`. If `base` turns up behind
 * a merge instead, its own ancestors are marked as the walk goes on: none of them can lead to it, so the walk ends
 * about where the two lines forked. Only a `base` that is no ancestor costs the whole history.
 */
export async function commitsSince(read: ReadCommit, base: string, head: string): Promise<ParsedCommit[] | undefined> {
  if (base === head) return [];
  const walked = new Map<string, ParsedCommit>();
  const reached = new Set([head]);
  // `base` and the ancestors of it found so far, and those among them whose parents are not known yet.
  const past = new Set<string>();
  const unread: string[] = [];
  // It continues through commits that the main walk has read, or it would trail behind that walk down to the root.
  const addToPast = (oids: string[]): void => {
    const pending = [...oids];
    for (const oid of pending) {
      if (past.has(oid)) continue;
      past.add(oid);
      const known = walked.get(oid);
      if (known) pending.push(...known.parents);
      else unread.push(oid);
    }
  };
  addToPast([base]);
  const line: ParsedCommit[] = [];
  let next = head;

  for (const oid of reached) {
    if (past.has(oid)) continue;
    const commit = await read(oid);
    walked.set(oid, commit);
    for (const parent of commit.parents) reached.add(parent);

    for (let step = walked.get(next); step; step = walked.get(next)) {
      line.push(step);
      next = step.parents[0] ?? '';
    }
    if (next === base) return line.reverse();
    const ancestor = reached.has(base) && unread.shift();
    if (ancestor) addToPast((await read(ancestor)).parents);
  }
  if (!reached.has(base)) return undefined;
  const later = descendants(base, walked.values());
  return line.filter(({ oid }) => later.has(oid)).reverse();
}

function descendants(base: string, commits: Iterable<ParsedCommit>): Set<string> {
  const children = new Map<string, string[]>();
  for (const { oid, parents } of commits) {
    for (const parent of parents) children.set(parent, [...(children.get(parent) ?? []), oid]);
  }
  const found = new Set([base]);
  for (const oid of found) for (const child of children.get(oid) ?? []) found.add(child);
  return found;
}
