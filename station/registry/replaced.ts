// The way back for each plugin: the generations that updates and removals have replaced. A rollback uses up the one that it returns to,
// and all later ones. So an upgrade that was reverted is not among them, and neither is a generation that never served.
import type { Manifest } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { Store } from '../store/store.js';

export class ReplacedGenerations {
  constructor(private readonly store: Store) {}

  /** The latest that has this manifest. Going to that manifest is a rollback. */
  find(manifest: Manifest): number | undefined {
    const sql = `SELECT json_array(generation, json(manifest)) FROM replaced JOIN generations USING (plugin, generation)
      WHERE plugin = ? AND sha256 = ? ORDER BY generation DESC`;
    const candidates = this.store.parsed<[number, Manifest]>(sql, manifest.id, manifest.sha256);
    return candidates.find(([, one]) => same(one, manifest))?.[0];
  }

  /** To be called before the plugin switches to `generation`, or is removed. */
  noteSwitch(plugin: string, generation: number | null): void {
    const sql = `SELECT manifest FROM generations WHERE plugin = ? AND generation = ?
      AND EXISTS (SELECT 1 FROM replaced WHERE plugin = generations.plugin)
      AND NOT EXISTS (SELECT 1 FROM serving WHERE plugin = generations.plugin AND generation = generations.generation)`;
    const [manifest] = this.store.parsed<Manifest>(sql, plugin, generation);
    const target = manifest && this.find(manifest);
    if (target !== undefined) return this.forgetFrom(plugin, target);
    const add = 'REPLACE INTO replaced SELECT plugin, generation FROM serving WHERE plugin = ? AND generation IS NOT ?';
    this.store.run(add, plugin, generation);
  }

  forgetFrom(plugin: string, generation: number): void {
    this.store.run('DELETE FROM replaced WHERE plugin = ? AND generation >= ?', plugin, generation);
  }
}
