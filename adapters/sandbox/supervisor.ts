// Answers the system calls that the seccomp filter sends to the station.
import { Worker } from 'node:worker_threads';
import { LIMITS } from '../../schemas/limits.js';
import type { FromListenerThread, ToListenerThread } from './listener-thread.js';
import { answer, type Handlers, handlerTable, SyscallRequest } from './request.js';

const supervised = new Map<number, (notice: Buffer) => void>();
let thread: Worker | undefined;
let lastId = 0;

/** Node ends its threads at exit wherever they are, and koffi aborts the process if that is inside one of its calls. */
process.on('exit', () => {
  if (!thread) return;
  const stopped = new Int32Array(new SharedArrayBuffer(4));
  thread.postMessage({ stopped } satisfies ToListenerThread);
  Atomics.wait(stopped, 0, 0, LIMITS.process_stop_ms);
});

/** One thread serves all sandboxes, and does not keep the process alive. If it dies, the processes that it served time out. */
export function listenerThread(): Worker {
  if (thread) return thread;
  thread = new Worker(new URL('listener-thread.js', import.meta.url), {
    execArgv: [],
    env: {},
    trackUnmanagedFds: false,
  });
  thread.on('message', ({ id, notice }: FromListenerThread) => supervised.get(id)?.(Buffer.from(notice)));
  thread.on('error', () => (thread = undefined)).unref();
  return thread;
}

/** Takes over `listener`, and returns the function that closes it. `supplied` holds the text of each made-up file. */
export function supervise(listener: number, handlers: Handlers, supplied: Map<string, string>): () => void {
  const [id, table, worker] = [++lastId, handlerTable(handlers), listenerThread()];
  supervised.set(id, (notice) => answer(new SyscallRequest(listener, notice), table));
  worker.postMessage({ id, listener, supplied } satisfies ToListenerThread);
  return () => {
    // From here on this thread leaves the listener alone, since its number may be reused.
    if (supervised.delete(id)) worker.postMessage({ id, close: true } satisfies ToListenerThread);
  };
}
