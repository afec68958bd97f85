// Health probes for tests.
import assert from 'node:assert/strict';
import { HealthWatch } from '../../dist/reconciler/health/watch.js';
import { atEnd, eventually } from './story.js';

/** A `health` section whose probe always fails. */
export const failing = (id) => ({ command: `${id}.do`, input: [['throw', 'ill']], interval_ms: 100, failures: 2 });

/** Probes until a plugin is rolled back, becomes unhealthy or recovers. */
export async function untilHealthChanges(t, { owner }) {
  let changed = false;
  const listener = { changed: () => (changed = true), failed: assert.ifError };
  const watch = new HealthWatch(owner.station, owner.ledger, listener);
  atEnd(t, () => watch.stop());
  watch.sync();
  await eventually(() => changed);
  await watch.stop();
}
