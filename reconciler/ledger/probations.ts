import type { Serving } from '../../station/registry/registry.js';
import type { Store } from '../../station/store/store.js';
import type { EnvironmentChange } from '../plan/environments.js';

/** One plugin's part in a proposal that may yet be rolled back. */
export interface Probation {
  plugin: string;
  proposal_hash: string;
  /** The commits that asked for it. */
  commits: string[];
  before: Serving | null;
  cold: boolean;
  /** Those that the proposal changed. */
  environments: EnvironmentChange[];
  /** Until when its own health can undo the proposal, in milliseconds since 1970; null if it only shares another's fate. */
  ends_at: number | null;
  /** The probation of the generation that it replaced, which goes on if that one comes back. */
  earlier?: Probation;
}

export class Probations {
  constructor(private readonly store: Store) {}

  begin(probation: Probation): void {
    const { plugin, proposal_hash, ends_at } = probation;
    const [earlier] = this.store.parsed<Probation>(
      `SELECT json_remove(probation, '$.earlier') FROM probations WHERE plugin = ?`,
      plugin,
    );
    this.store.run(
      'REPLACE INTO probations VALUES (?, ?, ?, ?)',
      plugin,
      proposal_hash,
      ends_at,
      JSON.stringify({ ...probation, earlier }),
    );
  }

  end(plugin: string): void {
    this.store.run('DELETE FROM probations WHERE plugin = ?', plugin);
  }

  /** All of the proposal that a failure of `plugin` at that time undoes, less what has been replaced since. */
  undoneBy(plugin: string, time: number): Probation[] {
    const sql =
      'SELECT probation FROM probations WHERE proposal_hash = (SELECT proposal_hash FROM probations WHERE plugin = ? AND ends_at >= ?)';
    return this.store.parsed(sql, plugin, time);
  }

  /** Those that a rollback could bring back or change. */
  plugins(): string[] {
    return this.store.values('SELECT plugin FROM probations');
  }
}
