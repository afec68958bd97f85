// The stored history of live folders: for each call, each path that it changed, before and after.
import type { EntryType } from '../../schemas/path-rules.js';
import { addContents } from '../store/contents.js';
import type { Store } from '../store/store.js';

/** `sha256` is that of a file's contents or a link's target. Null stands for nothing at that path. */
export type PathState = { type: EntryType; mode: number; size: number; sha256: string | null } | null;

export interface LiveChange {
  path: string;
  before: PathState;
  /** `unknown` if the station cannot tell what the call left there. */
  after: PathState | 'unknown';
}

/** Unless `exactly`, a folder's mode does not count, since it is no work that could be lost. */
export function isSame(one: LiveChange['after'], other: LiveChange['after'], exactly = false): boolean {
  if (one === 'unknown' || other === 'unknown') return false;
  if (!one || !other) return one === other;
  return (
    one.type === other.type &&
    one.sha256 === other.sha256 &&
    (one.mode === other.mode || (one.type !== 'file' && !exactly))
  );
}

export interface LiveCall {
  invocation: string;
  folder: string;
  caller: string;
  started_at: string;
  undone: { by: string; at: string } | null;
}

/** A call whose `paths` have no state after it yet. The station last noted at `running_at` that the call still ran. */
export interface OpenLiveCall {
  invocation: string;
  folder: string;
  running_at: number;
  paths: string[];
}

const CALLS = `SELECT json_object('invocation', id, 'folder', folder, 'caller', caller, 'started_at', started_at,
  'undone', json(undone)) FROM live_calls JOIN invocations ON id = invocation`;

export class LiveHistory {
  constructor(readonly store: Store) {}

  noteRunning(invocation: string, folder: string): void {
    const sql =
      'INSERT INTO live_calls VALUES (?, ?, ?, NULL) ON CONFLICT DO UPDATE SET running_at = excluded.running_at';
    this.store.run(sql, invocation, folder, Date.now());
  }

  /** If the call has changed the path before, the first state stays. Gives whether `before` is the one on record. */
  setBefore(invocation: string, path: string, before: PathState): boolean {
    const sql = `INSERT INTO live_changes (invocation, path, before) VALUES (?, ?, ?)
      ON CONFLICT DO UPDATE SET after = NULL RETURNING before`;
    const state = JSON.stringify(before);
    return this.store.values<string>(sql, invocation, path, state)[0] === state;
  }

  /** A path that has ended as it began is forgotten. */
  setAfter(invocation: string, path: string, after: LiveChange['after']): void {
    const row = [JSON.stringify(after), invocation, path];
    if (this.store.run('DELETE FROM live_changes WHERE before = ? AND invocation = ? AND path = ?', ...row) === 0)
      this.store.run('UPDATE live_changes SET after = ? WHERE invocation = ? AND path = ?', ...row);
  }

  addContents(digest: string, bytes: Uint8Array): void {
    addContents(this.store, digest, bytes);
  }

  contents(digest: string): Buffer | undefined {
    return this.store.values<Buffer>('SELECT bytes FROM contents WHERE sha256 = ?', digest)[0];
  }

  call(invocation: string): LiveCall | undefined {
    return this.store.parsed<LiveCall>(`${CALLS} WHERE id = ?`, invocation)[0];
  }

  /** Oldest first. */
  callsSince(time: string): LiveCall[] {
    return this.store.parsed(`${CALLS} WHERE started_at >= ? ORDER BY invocations.rowid`, time);
  }

  /** When the caller's last call since `time` began whose changes to a live folder have been collected, if there is one. */
  lastCollected(caller: string, time: string): string | undefined {
    const sql = `SELECT max(started_at) FROM invocations WHERE caller = ? AND started_at >= ? AND data = 'collected'
      AND allocation GLOB 'live:*' AND EXISTS (SELECT 1 FROM effects WHERE invocation = id
        AND kind IN ('write', 'move', 'remove') AND outcome IN ('done', 'started'))`;
    return this.store.values<string | null>(sql, caller, time)[0] ?? undefined;
  }

  /** In the order in which they began. Where calls overlap, that is not the order of the calls. */
  changes(invocations: string[]): LiveChange[] {
    const sql = `SELECT json_object('path', path, 'before', json(before), 'after', json(coalesce(after, '"unknown"')))
      FROM live_changes WHERE invocation IN (SELECT value FROM json_each(?)) ORDER BY number`;
    return this.store.parsed(sql, JSON.stringify(invocations));
  }

  countChanges(invocation: string): number {
    return this.store.values<number>('SELECT count(*) FROM live_changes WHERE invocation = ?', invocation)[0] ?? 0;
  }

  open(): OpenLiveCall[] {
    return this.store.parsed(`SELECT json_object('invocation', invocation, 'folder', folder, 'running_at', running_at,
      'paths', json_group_array(path)) FROM live_changes INDEXED BY live_changes_open JOIN live_calls USING (invocation)
      WHERE after IS NULL GROUP BY invocation`);
  }

  markUndone(invocation: string, by: string): void {
    const undone = JSON.stringify({ by, at: new Date().toISOString() });
    this.store.run('UPDATE live_calls SET undone = ? WHERE invocation = ?', undone, invocation);
  }
}
