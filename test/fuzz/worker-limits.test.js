// The limits of a worker thread. These tests are not `capped`: Node's flag for the heap would replace the worker's own limit.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Thread } from '../../dist/adapters/workers/thread.js';
import { withLimits } from '../support/limits.js';
import { atEnd } from '../support/story.js';
import { unaborted } from './edge-tests.js';

/** The value of `expression` in a new worker, or the code of the error that ended the worker. */
function evaluated(t, expression) {
  const program = `import { parentPort, workerData } from 'node:worker_threads';
    parentPort.on('message', () => workerData.port.postMessage({ kind: 'finished', outcome: ${expression} }));`;
  const thread = new Thread(new URL(`data:text/javascript,${encodeURIComponent(program)}`), {}, () => {});
  atEnd(t, () => thread.stop());
  return thread.run({ signal: unaborted() }).catch(({ code }) => code);
}

test('a worker may hold less than worker_heap_mib, and is ended with more', async (t) => {
  withLimits(t, { worker_heap_mib: 16 });
  const holding = (mib) => evaluated(t, `Array.from({ length: ${mib * 16} }, () => Array(8192).fill(0.5)).length / 16`);
  assert.deepEqual([await holding(8), await holding(128)], [8, 'memory_exhausted']);
});

test('a worker recurses within worker_stack_mib, and fails beyond', async (t) => {
  const recursing = (worker_stack_mib) => {
    withLimits(t, { worker_stack_mib });
    return evaluated(t, '(function down(n) { return n > 0 ? 1 + down(n - 1) : 0; })(25_000)');
  };
  assert.deepEqual([await recursing(4), await recursing(1)], [25_000, 'runtime_failed']);
});
