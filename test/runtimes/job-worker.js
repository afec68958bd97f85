// A worker whose jobs say what it does. Each counts its starts in `starts`, and gives the id of its thread.
import { writeFileSync } from 'node:fs';
import { threadId } from 'node:worker_threads';
import { ask, serve, startClock, unstoppably } from '../../dist/adapters/workers/owner.js';

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

serve(
  async ({ starts, load_ms = 0, block_ms = 0, asks, exits, guarded, file }) => {
    const work = () => {
      Atomics.add(starts, 0, 1);
      block(block_ms);
      if (file) writeFileSync(file, '');
    };
    block(load_ms);
    startClock();
    if (guarded) unstoppably(work);
    else work();
    if (exits) process.exit();
    if (asks) ask({});
    return threadId;
  },
  () => {},
);
