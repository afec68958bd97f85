import type { Registry, Serving } from '../../station/registry/registry.js';
import type { Store } from '../../station/store/store.js';
import type { EnvironmentChange } from '../plan/changes.js';

/** One plugin's part in a proposal that may yet be rolled back. */
export interface Probation {
  plugin: string;
  proposal_hash: string;
  /** The commits that asked for the change. */
  commits: string[];
  before: Serving | null;
  cold: boolean;
  /** The environments that the proposal changed. */
  environments: EnvironmentChange[];
  /** Until when this plugin's failed probes undo the proposal, in milliseconds since 1970. Null if only another plugin's can. */
  ends_at: number | null;
  /** The generation that the proposal left serving, or null if it removed the plugin. The row counts only while that holds. */
  generation: number | null;
}

export class Probations {
  constructor(private readonly store: Store) {}

  begin(probation: Probation): void {
    const { plugin, proposal_hash, ends_at, generation } = probation;
    // Only the latest removal can be undone.
    if (generation === null)
      this.store.run(`DELETE FROM probations WHERE plugin = ? AND probation ->> 'generation' IS NULL`, plugin);
    this.store.run(
      'REPLACE INTO probations VALUES (?, ?, ?, ?)',
      plugin,
      proposal_hash,
      ends_at,
      JSON.stringify(probation),
    );
  }

  endForPlugin(plugin: string): void {
    this.store.run('DELETE FROM probations WHERE plugin = ?', plugin);
  }

  /** Forgets the proposals that changed only the plugin's grant, so that their rollback leaves its newer grant alone. */
  forgetGrantChanges(plugin: string): void {
    const keptGeneration = `probation ->> '$.before.generation' = probation ->> 'generation'`;
    this.store.run(`DELETE FROM probations WHERE plugin = ? AND ${keptGeneration}`, plugin);
  }

  endForProposal(proposal_hash: string): void {
    this.store.run('DELETE FROM probations WHERE proposal_hash = ?', proposal_hash);
  }

  /** The members of the proposal that a failure of `plugin` at that time undoes, less those that have been replaced since. */
  undoneBy(plugin: string, time: number, registry: Registry): Probation[] {
    const stands = (member: Probation): boolean =>
      (registry.serving(member.plugin)?.generation ?? null) === member.generation;
    const open = this.store.parsed<Probation>(
      'SELECT probation FROM probations WHERE plugin = ? AND ends_at >= ?',
      plugin,
      time,
    );
    const members = 'SELECT probation FROM probations WHERE proposal_hash = ?';
    return this.store.parsed<Probation>(members, open.find(stands)?.proposal_hash ?? null).filter(stands);
  }

  /** The plugins that a rollback could bring back or change. */
  plugins(): string[] {
    return this.store.values('SELECT plugin FROM probations');
  }
}
