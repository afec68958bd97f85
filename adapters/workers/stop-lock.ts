// Native code, such as koffi, can abort the whole process if its thread is terminated while it works. This lock keeps the two apart.
import { LIMITS } from '../../schemas/limits.js';

const IN_NATIVE_CODE = 1;
const STOPPING = 2;

/** For the worker. Once the parent has begun to stop the thread, `work` does not run and this never returns. */
export function whileUnstoppable<Result>(lock: Int32Array, work: () => Result): Result {
  while (Atomics.compareExchange(lock, 0, 0, IN_NATIVE_CODE) !== 0) Atomics.wait(lock, 0, STOPPING);
  try {
    return work();
  } finally {
    Atomics.and(lock, 0, ~IN_NATIVE_CODE);
    Atomics.notify(lock, 0);
  }
}

/** For the parent. Blocks until the worker has left native code, and keeps it out from then on. */
export function prepareStop(lock: Int32Array): void {
  if (Atomics.or(lock, 0, STOPPING) === IN_NATIVE_CODE)
    Atomics.wait(lock, 0, IN_NATIVE_CODE | STOPPING, LIMITS.process_stop_ms);
}
