// The patterns under an http Service's `paths`. Servers disagree on what unusual segments mean, so no wildcard matches one.
import { unescape } from 'node:querystring';

/** A node in the tree of segments that a list of patterns makes. */
interface Branch {
  /** By decoded segment. */
  literals: Map<string, Branch>;
  wildcard?: Branch;
  /** A pattern ends here. */
  isEnd?: boolean;
  /** A pattern ends here with `/**`. */
  isOpen?: boolean;
}

/** These stand for all that a `*` matches, and for all that a final `**` does. */
const ANY_SEGMENT = Symbol('*');
const ANY_REST = Symbol('**');

type Segment = string | typeof ANY_SEGMENT | typeof ANY_REST;

/** Whether every server takes this decoded text for one ordinary segment, even one that decodes twice or drops `;…`. */
function isOrdinary(segment: string): boolean {
  return !/^[.\s]*(;|$)|[/\\?#\p{Cc}\uFFFD]|%u?[\da-f]{2}/iu.test(segment.normalize('NFKC'));
}

function segmentsOf(pattern: string): Segment[] {
  return pattern.split('/').map((part, index, { length }) => {
    if (part === '**' && index === length - 1) return ANY_REST;
    return part === '*' ? ANY_SEGMENT : unescape(part);
  });
}

/** A tree of segments spares two long lists from being compared pair by pair. */
function treeOf(patterns: string[]): Branch {
  const root: Branch = { literals: new Map() };
  for (const segments of patterns.map(segmentsOf)) {
    let branch = root;
    for (const segment of segments) {
      if (segment === ANY_SEGMENT) branch = branch.wildcard ??= { literals: new Map() };
      else if (segment !== ANY_REST) {
        const next = branch.literals.get(segment) ?? { literals: new Map() };
        branch.literals.set(segment, next);
        branch = next;
      }
    }
    branch[segments.at(-1) === ANY_REST ? 'isOpen' : 'isEnd'] = true;
  }
  return root;
}

function matches(root: Branch, segments: Segment[]): boolean {
  const ordinary = segments.map((segment) => typeof segment !== 'string' || isOrdinary(segment));
  // A final `**` matches only ordinary segments, and the empty one after a trailing `/`, which is therefore skipped here.
  const lastUnusual = ordinary.lastIndexOf(false, segments.at(-1) === '' ? -2 : -1);
  let branches = [root];
  for (const [index, segment] of segments.entries()) {
    if (index > lastUnusual && branches.some(({ isOpen }) => isOpen)) return true;
    if (segment === ANY_REST) return false;
    branches = branches
      .flatMap(({ literals, wildcard }) => [
        segment === ANY_SEGMENT ? undefined : literals.get(segment),
        ordinary[index] ? wildcard : undefined,
      ])
      .filter((branch) => branch !== undefined);
  }
  return branches.some(({ isEnd, isOpen }) => isEnd || isOpen);
}

/** Gives a predicate: does any of `patterns` allow a path, as it is sent? */
export function allowedByPatterns(patterns: string[]): (path: string) => boolean {
  const tree = treeOf(patterns);
  const decoded = (path: string): string[] => path.split('/').map((segment) => unescape(segment));
  return (path) => matches(tree, decoded(path));
}

/** Gives a predicate: does any one of `patterns` allow every path that a given pattern does? */
export function coveredByPatterns(patterns: string[]): (pattern: string) => boolean {
  const tree = treeOf(patterns);
  return (pattern) => matches(tree, segmentsOf(pattern));
}

/** Whether a `*` in the pattern matches only itself, as in `/files/*.json`. */
export function hasLiteralStar(pattern: string): boolean {
  const segments = segmentsOf(pattern);
  return pattern.split('/').some((part, index) => part.includes('*') && typeof segments[index] === 'string');
}
