// Runs, each a durable log that only grows until the run has ended.
import type { Environment, Manifest } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { EndReason, RunEvent, RunFact } from '../../schemas/run.js';
import { byShortId } from '../store/short-ids.js';
import type { Store } from '../store/store.js';

/** A plugin that a library caller has added to one run, as installed. */
export interface Guest {
  manifest: Manifest;
  generation: number;
  config?: Environment['config'][string];
}

export interface RunRecord {
  id: string;
  environment: string;
  allocation: string;
  caller: string;
  state: 'running' | 'paused' | EndReason;
  started_at: string;
}

const RUNS = 'SELECT id, environment, allocation, caller, state, started_at FROM runs';

/** SQL for the conversation of a run that has ended. Without it, the log still says how the run ended and what it used. */
export const RUN_DATA = {
  where: `event ->> 'type' != 'run_ended'`,
  answer: `event ->> 'type' = 'run_ended' AND event ->> 'output' IS NOT NULL`,
  dropAnswer: `event = json_set(event, '$.output', NULL)`,
};

function stateAfter(fact: RunFact): RunRecord['state'] | undefined {
  if (fact.type === 'run_ended') return fact.reason;
  if (fact.type === 'paused') return 'paused';
  return fact.type === 'resumed' ? 'running' : undefined;
}

export class RunLog {
  constructor(private readonly store: Store) {}

  create(run: RunRecord, guests: Guest[]): void {
    this.store.insert('runs', { ...run, guests: JSON.stringify(guests) });
  }

  /** The id that starts with `given`, if only one does. */
  idOf(given: string): string {
    return byShortId(this.store, given, 'run').id;
  }

  get(id: string): RunRecord {
    const run = this.store.row<RunRecord>(`${RUNS} WHERE id = ?`, id);
    if (!run) throw new StationError('run_unknown', `there is no run ${id}`);
    return run;
  }

  guests(id: string): Guest[] {
    return this.store.parsed<Guest[]>('SELECT guests FROM runs WHERE id = ?', id)[0] ?? [];
  }

  /** Newest first. */
  latest(limit: number): RunRecord[] {
    return this.store.rows(`${RUNS} ORDER BY rowid DESC LIMIT ?`, limit);
  }

  isPaused(id: string): boolean {
    return this.store.row(`SELECT 1 FROM runs WHERE id = ? AND state = 'paused'`, id) !== undefined;
  }

  running(): string[] {
    return this.store.values(`SELECT id FROM runs WHERE state = 'running'`);
  }

  events(id: string): RunEvent[] {
    return this.store.parsed('SELECT event FROM run_events WHERE run = ? ORDER BY number', id);
  }

  dropData(id: string): void {
    this.store.erase(() => {
      this.store.run(`DELETE FROM run_events WHERE run = ? AND ${RUN_DATA.where}`, id);
      this.store.run(`UPDATE run_events SET ${RUN_DATA.dropAnswer} WHERE run = ? AND ${RUN_DATA.answer}`, id);
    });
  }

  /** Appends all the facts, or none. */
  append(id: string, facts: RunFact[]): RunEvent[] {
    return this.store.transaction(() => {
      const [last] = this.store.values<number | null>('SELECT max(number) FROM run_events WHERE run = ?', id);
      return facts.map((fact, index) => {
        const event = { number: (last ?? 0) + index + 1, at: new Date().toISOString(), ...fact };
        this.store.run('INSERT INTO run_events VALUES (?, ?, ?)', id, event.number, JSON.stringify(event));
        const state = stateAfter(fact);
        if (state) this.store.run('UPDATE runs SET state = ? WHERE id = ?', state, id);
        return event;
      });
    });
  }
}
