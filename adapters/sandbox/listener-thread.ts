// A thread that receives the system calls of every sandboxed process. A server opens thousands of files as it starts, and would
// wait a turn of the station's event loop for each. So this thread answers the opens for reading, and passes every other call on.
import { closeSync } from 'node:fs';
import { type MessagePort, workerData } from 'node:worker_threads';
import type { FileRead } from '../../station/ports/folders.js';
import { FileReads, type ReadArea } from './file-reads.js';
import { attempt, whenReadable, words } from './linux.js';
import { isChangingOpen, readHandlers } from './opens.js';
import { answer, handlerTable, SyscallRequest } from './request.js';

/** What a process may read. `supplied` holds the text of each made-up file. */
export interface Readable {
  supplied: Map<string, string>;
  areas: ReadArea[];
}

/**
 * The thread takes over `listener`, and closes it when told to. At `stopped` it closes every listener, and then wakes whoever
 * waits on that memory.
 */
export type ToListenerThread =
  | { id: number; listener: number; readable: Readable }
  | { id: number; close: true }
  | { stopped: Int32Array };
export type FromListenerThread = { id: number; notice: Uint8Array } | { id: number; area: number; read: FileRead };

const [RECEIVE, POLLIN, POLLHUP] = [0xc0502100, 1, 0x10];

const port = workerData as MessagePort;
const post = (message: FromListenerThread): void => port.postMessage(message);
const closers = new Map<number, () => void>();

function listen(id: number, listener: number, { supplied, areas }: Readable): () => void {
  const reads = new FileReads(areas, (area, read) => post({ id, area, read }));
  const handlers = handlerTable(readHandlers(supplied, reads));
  const watch = whenReadable(listener, () => {
    // Poll first: a hang-up also triggers this callback, and receiving would block with no call pending.
    const polled = words(listener + POLLIN * 2 ** 32);
    attempt('ppoll', polled, 1, words(0, 0));
    const events = polled.readInt16LE(6);
    if (!(events & POLLIN)) return events & POLLHUP ? watch.close() : undefined;
    const notice = Buffer.alloc(80);
    if (attempt('ioctl', listener, RECEIVE, notice) < 0) return;
    const request = new SyscallRequest(listener, notice);
    if (handlers.has(request.number) && !isChangingOpen(request)) answer(request, handlers);
    else post({ id, notice });
  });
  return () => {
    watch.close();
    closeSync(listener);
  };
}

port.on('message', (message: ToListenerThread) => {
  if ('stopped' in message) {
    for (const close of closers.values()) close();
    Atomics.store(message.stopped, 0, 1);
    return void Atomics.notify(message.stopped, 0);
  }
  const { id } = message;
  if ('listener' in message) return void closers.set(id, listen(id, message.listener, message.readable));
  closers.get(id)?.();
  closers.delete(id);
});
