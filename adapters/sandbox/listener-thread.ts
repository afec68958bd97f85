// A thread that receives the system calls of every sandboxed process. A server opens thousands of files as it starts, and would
// wait a turn of the station's event loop for each. So this thread answers the opens, and passes every other call on.
import { closeSync } from 'node:fs';
import { parentPort } from 'node:worker_threads';
import { attempt, whenReadable, words } from './linux.js';
import { openHandlers } from './opens.js';
import { answer, handlerTable, SyscallRequest } from './request.js';

/**
 * The thread takes over `listener`, and closes it when told to. `supplied` holds the text of each made-up file.
 * At `stopped` it closes every listener, and then wakes whoever waits on that memory.
 */
export type ToListenerThread =
  | { id: number; listener: number; supplied: Map<string, string> }
  | { id: number; close: true }
  | { stopped: Int32Array };
export type FromListenerThread = { id: number; notice: Uint8Array };

const [RECEIVE, POLLIN, POLLHUP] = [0xc0502100, 1, 0x10];

const closers = new Map<number, () => void>();

function listen(id: number, listener: number, supplied: Map<string, string>): () => void {
  const handlers = handlerTable(openHandlers(supplied));
  const watch = whenReadable(listener, () => {
    // Poll first: a hang-up also triggers this callback, and receiving would block with no call pending.
    const polled = words(listener + POLLIN * 2 ** 32);
    attempt('ppoll', polled, 1, words(0, 0));
    const events = polled.readInt16LE(6);
    if (!(events & POLLIN)) return events & POLLHUP ? watch.close() : undefined;
    const notice = Buffer.alloc(80);
    if (attempt('ioctl', listener, RECEIVE, notice) < 0) return;
    const request = new SyscallRequest(listener, notice);
    if (handlers.has(request.number)) answer(request, handlers);
    else parentPort?.postMessage({ id, notice } satisfies FromListenerThread);
  });
  return () => {
    watch.close();
    closeSync(listener);
  };
}

parentPort?.on('message', (message: ToListenerThread) => {
  if ('stopped' in message) {
    for (const close of closers.values()) close();
    Atomics.store(message.stopped, 0, 1);
    return void Atomics.notify(message.stopped, 0);
  }
  const { id } = message;
  if ('listener' in message) return void closers.set(id, listen(id, message.listener, message.supplied));
  closers.get(id)?.();
  closers.delete(id);
});
