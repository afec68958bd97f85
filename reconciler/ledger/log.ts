// R12. What has happened, and the status commits that have yet to be pushed.
import type { Problem } from '../../schemas/errors.js';
import type { Store } from '../../station/store/store.js';
import type { StatusCommit } from '../ports.js';
import type { FailedCheck } from '../verify/report.js';
import type { Decision, OperatorAction } from './decision.js';

export type Dated<Entry> = Entry & { at: string };

/** A pass that changed the outcome. Each is also one status commit. */
export interface PassEvent {
  kind: 'reconcile';
  commit: string | null;
  state: string;
  problems: Problem[];
  changes: { plugin: string; outcome: Decision['outcome']; summary: string }[];
  /** For the first plugins that verifiers refused, by their ids. */
  failed_checks?: Record<string, FailedCheck[]>;
}

export type Event = Dated<PassEvent | (OperatorAction & { kind: 'operator' })>;

/** The commit and state of the last pass before an event, and the commit of the last one that was not stalled. */
export type EarlierPasses = Record<'commit' | 'state' | 'unstalled_commit', string | null>;

type EventFilter = Partial<Record<'plugin' | 'since' | 'until', string> & { by: string[] }>;

export class Log {
  constructor(private readonly store: Store) {}

  /** Keeps a decision or an operator's action for the next status commit. */
  add(entry: Decision | OperatorAction): void {
    const at = new Date().toISOString();
    this.store.run('INSERT INTO unreported (decision) VALUES (?)', JSON.stringify({ at, ...entry }));
    if ('lever' in entry) this.#event({ at, kind: 'operator', ...entry });
  }

  unreported(): Dated<Decision | OperatorAction>[] {
    return this.store.parsed('SELECT decision FROM unreported ORDER BY sequence');
  }

  hasUnreported(): boolean {
    return this.store.values('SELECT 1 FROM unreported LIMIT 1').length > 0;
  }

  /** Queues the status commit that reports every unreported entry. */
  queue(event: Event, commit: StatusCommit): void {
    this.#event(event);
    this.store.run('INSERT INTO outbox (status_commit) VALUES (?)', JSON.stringify(commit));
    this.store.run('DELETE FROM unreported');
  }

  /** Oldest first. */
  unsent(limit: number): StatusCommit[] {
    return this.store.parsed('SELECT status_commit FROM outbox ORDER BY sequence LIMIT ?', limit);
  }

  /** Takes out the newest commit, if it lies beyond the first batch. No push has been tried with such a commit. */
  takeOverflow(batch: number): StatusCommit | undefined {
    if (this.unsentCount() <= batch) return undefined;
    const sql = 'DELETE FROM outbox WHERE sequence = (SELECT max(sequence) FROM outbox) RETURNING status_commit';
    return this.store.parsed<StatusCommit>(sql)[0];
  }

  rewriteUnsent(change: (commit: StatusCommit) => StatusCommit): void {
    for (const sequence of this.store.values<number>('SELECT sequence FROM outbox ORDER BY sequence'))
      for (const commit of this.store.parsed<StatusCommit>(
        'SELECT status_commit FROM outbox WHERE sequence = ?',
        sequence,
      ))
        this.store.run(
          'UPDATE outbox SET status_commit = ? WHERE sequence = ?',
          JSON.stringify(change(commit)),
          sequence,
        );
  }

  unsentCount(): number {
    return this.store.values<number>('SELECT count(*) FROM outbox')[0] ?? 0;
  }

  /** Drops the oldest `count`. */
  sent(count: number): void {
    this.store.run(
      'DELETE FROM outbox WHERE sequence IN (SELECT sequence FROM outbox ORDER BY sequence LIMIT ?)',
      count,
    );
  }

  /** Newest first. With `plugin`, only those that name it, and with `by`, only the actions of those operators. */
  latest(limit: number, { plugin, by, since = '', until = ':' }: EventFilter): Event[] {
    const [id, names] = [plugin ?? null, by ? JSON.stringify(by) : null];
    const sql = `SELECT event FROM events WHERE event ->> 'at' >= ? AND event ->> 'at' < ?
      AND (? IS NULL OR event ->> 'by' IN (SELECT value FROM json_each(?)))
      AND (? IS NULL OR event ->> 'target' = ? OR EXISTS (SELECT 1 FROM json_each(event, '$.changes') WHERE value ->> 'plugin' = ?))
      ORDER BY sequence DESC LIMIT ?`;
    return this.store.parsed(sql, since, until, names, names, id, id, id, limit);
  }

  /** Newest first, from the one before `sequence`. */
  before(sequence: number, limit: number): { sequence: number; event: Event; earlier: EarlierPasses }[] {
    const last = (field: string, condition = 'true'): string => `(SELECT event ->> '${field}' FROM events AS earlier
      WHERE earlier.sequence < events.sequence AND event ->> '${field}' IS NOT NULL AND ${condition} ORDER BY sequence DESC LIMIT 1)`;
    const earlier = `json_object('commit', ${last('commit')}, 'state', ${last('state')},
      'unstalled_commit', ${last('commit', `event ->> 'state' IN ('ready', 'partial')`)})`;
    const sql = `SELECT json_object('sequence', sequence, 'event', json(event), 'earlier', ${earlier})
      FROM events WHERE sequence < ? ORDER BY sequence DESC LIMIT ?`;
    return this.store.parsed(sql, sequence, limit);
  }

  #event(event: Event): void {
    this.store.run('INSERT INTO events (event) VALUES (?)', JSON.stringify(event));
  }
}
