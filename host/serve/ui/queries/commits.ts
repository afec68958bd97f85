// What commits changed, in the words of `station plan`. They are read from a mirror of the page's own, so that fetching an old one
// never keeps the reconciler from a new one.
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { Config } from '../../../../reconciler/load/config.js';
import { Loader } from '../../../../reconciler/load/load.js';
import type { Commit, Source } from '../../../../reconciler/ports.js';
import { authorityChanges, type Finding } from '../../../../reconciler/review/authority.js';
import { LIMITS } from '../../../../schemas/limits.js';
import { clip } from '../../../../schemas/text.js';
import { type Home, readHome } from '../../../home/home.js';
import { sourceOf } from '../../../home/remote.js';
import { parsedFilesIn } from '../../../owner/parsed-files.js';

export interface CommitChanges extends Omit<Commit, 'message'> {
  /** False if its config does not load. The next commit that does is compared with the last one that did. */
  is_valid: boolean;
  /** Authority first, then judges. */
  findings: Pick<Finding, 'effect' | 'subject' | 'text'>[];
  finding_count: number;
}

interface Repo {
  source: Source;
  loader: Loader;
  /** The commit from which the station began to follow. */
  root: string;
}

const known = new LRUCache<string, CommitChanges>({ max: 1000 });
let repo: Repo | undefined;

function open(home: Home): Repo {
  const following = readHome(home, (_store, found) => found);
  const source = sourceOf({ ...home, cache: join(home.cache, 'ui') }, following);
  return { source, loader: new Loader(parsedFilesIn(home, following.path)), root: following.root };
}

async function commitAt({ source }: Repo, oid: string): Promise<Commit> {
  const [commit] = await source.recent(oid, -Infinity, 1);
  return commit as Commit;
}

async function configAt({ source, loader }: Repo, oid: string): Promise<Config | undefined> {
  return (await loader.load(source.tree(oid))).applicable;
}

async function configBefore(from: Repo, commit: Commit): Promise<Config | undefined> {
  for (let { oid, parent } = commit; parent && oid !== from.root; { oid, parent } = await commitAt(from, parent)) {
    const config = await configAt(from, parent);
    if (config) return config;
  }
  return undefined;
}

async function changesOf(from: Repo, oid: string): Promise<CommitChanges> {
  const commit = await commitAt(from, oid);
  const after = await configAt(from, oid);
  const { authority = [], judges = [] } = after ? authorityChanges(await configBefore(from, commit), after) : {};
  const findings = [...authority, ...judges];
  return {
    oid,
    parent: commit.parent,
    time: commit.time,
    subject: clip(commit.subject, LIMITS.error_chars),
    author: clip(commit.author, LIMITS.error_chars),
    is_valid: after !== undefined,
    findings: findings.slice(0, LIMITS.ui_rows).map(({ effect, subject, text }) => ({ effect, subject, text })),
    finding_count: findings.length,
  };
}

/** Newest first: `last`, and its first parents down to the one after `after`. */
export async function commits(
  home: Home,
  { after, last }: { after: string | null; last: string },
): Promise<{ commits: CommitChanges[]; has_more: boolean }> {
  const from = (repo ??= open(home));
  // While the git host is down, what the mirror holds can still be shown, and reading anything else fails with the cause.
  if (!known.has(last)) await from.source.fetch().catch(() => {});
  const found: CommitChanges[] = [];
  let oid: string | undefined = last;
  while (oid && oid !== after && found.length < LIMITS.ui_commits) {
    const commit: CommitChanges = known.get(oid) ?? (await changesOf(from, oid));
    known.set(oid, commit);
    found.push(commit);
    oid = oid === from.root ? undefined : commit.parent;
  }
  return { commits: found, has_more: oid !== undefined && oid !== after };
}
