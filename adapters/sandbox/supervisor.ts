// Answers the system calls that the seccomp filter sends to the station.
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { LIMITS } from '../../schemas/limits.js';
import type { FileBroker } from '../../station/ports/folders.js';
import type { Area } from './areas.js';
import type { FromListenerThread, ToListenerThread } from './listener-thread.js';
import { answer, type Handlers, handlerTable, SyscallRequest } from './request.js';

const supervised = new Map<number, (message: FromListenerThread) => void>();
let threadPort: MessagePort | undefined;
let lastId = 0;

/** Node ends its threads at exit wherever they are, and koffi aborts the process if that is inside one of its calls. */
process.on('exit', () => {
  if (!threadPort) return;
  const stopped = new Int32Array(new SharedArrayBuffer(4));
  threadPort.postMessage({ stopped } satisfies ToListenerThread);
  Atomics.wait(stopped, 0, 0, LIMITS.process_stop_ms);
});

const deliver = (message: FromListenerThread): void => supervised.get(message.id)?.(message);

/** One thread serves all sandboxes, and does not keep the process alive. If it dies, the processes that it served time out. */
export function listenerThread(): MessagePort {
  if (threadPort) return threadPort;
  const { port1: ours, port2: theirs } = new MessageChannel();
  const options = { execArgv: [], env: {}, trackUnmanagedFds: false, workerData: theirs, transferList: [theirs] };
  new Worker(new URL('listener-thread.js', import.meta.url), options)
    .on('error', () => (threadPort = undefined))
    .unref();
  ours.on('message', deliver).unref();
  return (threadPort = ours);
}

/** Handles at once what the thread has sent so far, so that the brokers know of every read. */
export function catchUpWithThread(): void {
  const port = listenerThread();
  for (let received; (received = receiveMessageOnPort(port));) deliver(received.message as FromListenerThread);
}

/**
 * Takes over `listener`, and returns the function that closes it. `areas` are all that the process may read, and `supplied`
 * holds the text of each made-up file.
 */
export function supervise(
  listener: number,
  handlers: Handlers,
  areas: Area<FileBroker>[],
  supplied: Map<string, string>,
): () => void {
  const [id, table, port] = [++lastId, handlerTable(handlers), listenerThread()];
  supervised.set(id, (message) => {
    if ('read' in message) areas[message.area]?.broker?.noteRead(message.read);
    else answer(new SyscallRequest(listener, Buffer.from(message.notice)), table);
  });
  const plain = areas.map(({ path, broker }) => ({
    path,
    broker: broker && { readable: broker.readable, lists: broker.lists },
  }));
  port.postMessage({ id, listener, readable: { supplied, areas: plain } } satisfies ToListenerThread);
  return () => {
    catchUpWithThread();
    // From here on this thread leaves the listener alone, since its number may be reused.
    if (supervised.delete(id)) port.postMessage({ id, close: true } satisfies ToListenerThread);
  };
}
