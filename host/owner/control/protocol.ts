// The control socket carries one JSON message a line. Requests are numbered, so one connection can carry many at once.
import { closeSync, openSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Problem } from '../../../schemas/errors.js';
import type { Home } from '../../home/home.js';
import type { Asker, OperationEvent } from '../context.js';

/** Raise it whenever a request or an answer changes its shape. */
export const PROTOCOL = 8;

export type ToOwner = { id: number; operation: string; request: unknown; asker: Asker } | { id: number; cancel: true };

export type FromOwner =
  | { hello: number; daemon: boolean; pid: number }
  | { id: number; event: OperationEvent }
  | { id: number; result: unknown }
  | { id: number; error: Problem }
  /** The owner is shutting down. Unanswered requests were never started, so they are safe to retry. */
  | { goodbye: true };

/** Operating systems cut a socket's address off at about this many bytes. */
const ADDRESS_BYTES = 100;

/** An address for the home's socket, however deep the home lies. It works until `release`. */
export function socketAddress(home: Home): { address: string; release: () => void } {
  const address = join(home.control, 'socket');
  if (Buffer.byteLength(address) < ADDRESS_BYTES) return { address, release: () => {} };
  const directory = openSync(home.control, 'r');
  return { address: `/proc/self/fd/${directory}/socket`, release: () => closeSync(directory) };
}

export function send(socket: Socket, message: ToOwner | FromOwner): void {
  if (socket.writable) socket.write(`${JSON.stringify(message)}\n`);
}

/** Only the home's own user can connect, and each operation validates its request. Anything unreadable ends the connection. */
export function listen<Message>(socket: Socket, onMessage: (message: Message) => void): void {
  const drop = (): void => void socket.destroy();
  socket.on('error', drop);
  createInterface({ input: socket })
    .on('error', drop)
    .on('line', (line) => {
      try {
        onMessage(JSON.parse(line) as Message);
      } catch {
        drop();
      }
    });
}
