import type { Check } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { Store } from '../../station/store/store.js';

/** Why a plugin is not ready. */
export interface Holdup {
  /** Equal for holdups that are the same news. */
  key: string;
  state: 'waiting' | 'rejected' | 'degraded' | 'revoked';
  problem: Problem;
  checks: (Check & { verifier: string })[];
}

export class Holdups {
  constructor(private readonly store: Store) {}

  all(): Map<string, Holdup> {
    return new Map(this.store.parsed<[string, Holdup]>('SELECT json_array(plugin, json(holdup)) FROM holdups'));
  }

  /** Whether it is news. */
  set(plugin: string, holdup: Holdup): boolean {
    const sql = `INSERT INTO holdups VALUES (?, ?)
      ON CONFLICT DO UPDATE SET holdup = excluded.holdup WHERE holdup ->> 'key' != excluded.holdup ->> 'key'`;
    return this.store.run(sql, plugin, JSON.stringify(holdup)) > 0;
  }

  /** Why each generation that serves, and is failing its health probe, is failing it. */
  ailments(): Map<string, Problem> {
    return new Map(
      this.store.parsed<[string, Problem]>(
        'SELECT json_array(plugin, json(problem)) FROM ailments JOIN serving USING (plugin, generation)',
      ),
    );
  }

  /** Whether it is news. */
  ailing(plugin: string, generation: number, problem: Problem): boolean {
    const sql = `INSERT INTO ailments VALUES (?, ?, ?)
      ON CONFLICT DO UPDATE SET generation = excluded.generation, problem = excluded.problem WHERE generation != excluded.generation`;
    return this.store.run(sql, plugin, generation, JSON.stringify(problem)) > 0;
  }

  /** Whether it is news. */
  recovered(plugin: string): boolean {
    return this.store.run('DELETE FROM ailments WHERE plugin = ?', plugin) > 0;
  }

  clear(plugin: string): void {
    this.store.run('DELETE FROM holdups WHERE plugin = ?', plugin);
  }
}
