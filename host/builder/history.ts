import { posix } from 'node:path';
import type { Commit, Source } from '../../reconciler/ports.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Scope } from './scope.js';

type HistoryEntry = Pick<Commit, 'subject' | 'author' | 'time'> & { commit: string; files: string[] };

/** The latest commits that changed the plugin's files, newest first. */
export async function historyOf(source: Source, head: string, scope: Scope): Promise<{ commits: HistoryEntry[] }> {
  const commits: HistoryEntry[] = [];
  for (const { oid, parent, subject, author, time } of await source.recent(head, 0, LIMITS.builder_commits)) {
    const changed = parent
      ? (await source.changes(parent, oid)).map((path) => posix.relative(`/${source.root}`, `/${path}`))
      : (await source.tree(oid).list('.')).map(({ path }) => path);
    const files = changed.filter((path) => scope.owns(path));
    if (files.length > 0) commits.push({ commit: oid, subject, author, time, files });
    if (commits.length === LIMITS.builder_entries) break;
  }
  return { commits };
}
