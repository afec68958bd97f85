// The owner's end of the control socket.
import { once } from 'node:events';
import { chmodSync, mkdirSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { problemOf } from '../../../schemas/errors.js';
import type { Home } from '../../home/home.js';
import type { OperationContext, Emit } from '../context.js';
import { listen, PROTOCOL, send, socketAddress, type ToOwner } from './protocol.js';

type Answerer = (operation: string, request: unknown, context: OperationContext) => Promise<unknown>;

export interface ControlServer {
  connections(): number;
  close(): Promise<void>;
}

/** How long a client has to disconnect after the `goodbye` message. */
const LINGER_MS = 1000;

/** K8. A client can cancel a call, but disconnecting does not cancel it. */
function serve(socket: Socket, answer: Answerer): void {
  const running = new Map<number, AbortController>();
  listen<ToOwner>(socket, (message) => {
    const { id } = message;
    if ('cancel' in message) return running.get(id)?.abort();
    if (!socket.writable) return;
    const cancel = new AbortController();
    running.set(id, cancel);
    const emit: Emit = (event) => send(socket, { id, event });
    void answer(message.operation, message.request, { signal: cancel.signal, asker: message.asker, emit })
      .then(
        (result) => send(socket, { id, result: result ?? null }),
        (error: unknown) => send(socket, { id, error: problemOf(error) }),
      )
      .finally(() => running.delete(id));
  });
}

/** The caller holds the home's lock, so any existing socket was left by a dead owner. */
export async function serveControl(home: Home, daemon: boolean, answer: Answerer): Promise<ControlServer> {
  // The private directory protects the socket between its creation and its chmod.
  mkdirSync(home.control, { recursive: true, mode: 0o700 });
  chmodSync(home.control, 0o700);
  const { address, release } = socketAddress(home);
  rmSync(address, { force: true });

  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.on('close', () => sockets.delete(socket)));
    serve(socket, answer);
    send(socket, { hello: PROTOCOL, daemon, pid: process.pid });
  });
  await once(server.listen(address), 'listening');
  chmodSync(address, 0o600);

  return {
    connections: () => sockets.size,
    async close() {
      const closed = once(server.close(), 'close');
      for (const socket of sockets) {
        send(socket, { goodbye: true });
        socket.end().setTimeout(LINGER_MS, () => socket.destroy());
      }
      await closed;
      release();
    },
  };
}
