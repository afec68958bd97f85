// A plugin's *way back* leads from the generation that serves, or that served last, through those that updates have replaced. A rollback goes on
// from where its target did, so the way back holds no upgrade that was reverted. Nor does it hold a generation that never served.
import type { Manifest } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { Store } from '../store/store.js';

const START = `SELECT generation FROM serving WHERE plugin = ? UNION ALL SELECT generation FROM predecessors WHERE plugin = ? LIMIT 1`;

const WITH_SAME_BYTES = `WITH RECURSIVE way (generation) AS (
    SELECT * FROM (${START}) UNION SELECT goes_back_to FROM way JOIN generations USING (generation) WHERE plugin = ?)
  SELECT json_object('manifest', json(manifest), 'goes_back_to', goes_back_to) FROM way CROSS JOIN generations USING (generation)
    WHERE plugin = ? AND sha256 = ? ORDER BY generation DESC`;

interface Step {
  manifest: Manifest;
  goes_back_to: number | null;
}

/** The generation on the way back that has this manifest. Going to that manifest is a rollback. */
export function rollbackTarget(store: Store, manifest: Manifest): Step | undefined {
  const { id, sha256 } = manifest;
  return store.parsed<Step>(WITH_SAME_BYTES, id, id, id, id, sha256).find((step) => same(step.manifest, manifest));
}

/** Where the way back goes on from a new generation of this manifest. */
export function goesBackTo(store: Store, manifest: Manifest): number | null {
  const [start] = store.values<number>(START, manifest.id, manifest.id);
  if (start === undefined) return null;
  const target = rollbackTarget(store, manifest);
  return target ? target.goes_back_to : start;
}

/** The manifest that going back one step leads to. For a plugin that was removed, that is the one that served last. */
export function oneStepBack(store: Store, plugin: string): Manifest | undefined {
  const sql = `SELECT manifest FROM generations WHERE plugin = ? AND generation = (
    SELECT goes_back_to FROM serving JOIN generations USING (plugin, generation) WHERE plugin = ?
    UNION ALL SELECT generation FROM predecessors WHERE plugin = ? LIMIT 1)`;
  return store.parsed<Manifest>(sql, plugin, plugin, plugin)[0];
}
