// What commits changed. They are read from a mirror of the page's own, so that fetching an old one
// never keeps the reconciler from a new one.
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { Config } from '../../../../reconciler/load/config.js';
import { Loader } from '../../../../reconciler/load/load.js';
import type { Commit, Source } from '../../../../reconciler/ports.js';
import { problemOf } from '../../../../schemas/errors.js';
import { LIMITS } from '../../../../schemas/limits.js';
import { clip } from '../../../../schemas/text.js';
import { type Home, readHome } from '../../../home/home.js';
import { sourceOf } from '../../../home/remote.js';
import { parsedFilesIn } from '../../../owner/parsed-files.js';
import { type BriefFinding, findingsOf } from './findings.js';

export interface CommitChanges extends Pick<Commit, 'oid' | 'subject' | 'author'> {
  /** False if its config does not load. The next commit that does is compared with the last one that did. */
  is_valid: boolean;
  findings: BriefFinding[];
  finding_count: number;
}

interface Repo {
  source: Source;
  loader: Loader;
  /** The commit from which the station began to follow. */
  root: string;
}

const known = new LRUCache<string, PassCommits>({ max: 200 });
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

async function changesOf(from: Repo, commit: Commit): Promise<CommitChanges> {
  const { oid } = commit;
  const after = await configAt(from, oid);
  const findings = after ? findingsOf(await configBefore(from, commit), after) : [];
  return {
    oid,
    subject: clip(commit.subject, LIMITS.error_chars),
    author: clip(commit.author, LIMITS.error_chars),
    is_valid: after !== undefined,
    findings: findings.slice(0, LIMITS.ui_rows),
    finding_count: findings.length,
  };
}

export interface PassCommits {
  /** Newest first. */
  commits: CommitChanges[];
  /** Why they are not all, if they are not. `rewritten`: the branch was not moved forward. `gone`: it no longer holds the pass's commit. */
  gap?: 'too_many' | 'rewritten' | 'gone';
}

/** The commits of a pass at `last`, when the pass before was at `after`. If the branch has dropped that one, they start after `fallback`. */
export interface CommitRange {
  after: string | null;
  fallback: string | null;
  last: string;
}

async function between(from: Repo, { after, fallback, last }: CommitRange): Promise<PassCommits> {
  let line = after === null ? [await commitAt(from, last)] : await from.source.since(after, last);
  if (fallback !== null) line ??= await from.source.since(fallback, last);
  if (!line) return { commits: [], gap: 'rewritten' };
  const found = [];
  for (const commit of line.slice(-LIMITS.ui_commits).reverse()) found.push(await changesOf(from, commit));
  return { commits: found, gap: line.length > found.length ? 'too_many' : undefined };
}

export async function commits(home: Home, range: CommitRange): Promise<PassCommits> {
  const { after, fallback, last } = range;
  const [from, key] = [(repo ??= open(home)), `${after} ${fallback} ${last}`];
  let found = known.get(key);
  if (found) return found;
  // The page asks from the newest pass back, so one fetch serves them all.
  if (!known.find((_found, other) => other.startsWith(last))) await from.source.fetch();
  found = await between(from, range).catch((error: unknown): PassCommits => {
    if (problemOf(error).code !== 'commit_missing') throw error;
    return { commits: [], gap: 'gone' };
  });
  // Someone may restore the branch.
  if (found.gap !== 'gone') known.set(key, found);
  return found;
}
