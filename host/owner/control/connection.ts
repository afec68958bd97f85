// A client's end of the control socket.
import { existsSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { StationError } from '../../../schemas/errors.js';
import type { Home } from '../../home/home.js';
import type { Emit, OperationContext } from '../context.js';
import { type FromOwner, listen, PROTOCOL, send, socketAddress } from './protocol.js';

interface Pending {
  resolve(result: unknown): void;
  reject(error: StationError): void;
  emit: Emit;
}

const LEAVING = new StationError('owner_leaving', 'the owner of the home has shut down');

export class OwnerConnection {
  /** Whether the owner is `station serve`. */
  daemon = false;
  pid = 0;
  readonly #pending = new Map<number, Pending>();
  #next = 1;
  #closing = false;

  private constructor(private readonly socket: Socket) {}

  /** Undefined if no owner is listening. */
  static open(home: Home): Promise<OwnerConnection | undefined> {
    if (!existsSync(home.control)) return Promise.resolve(undefined);
    const { address, release } = socketAddress(home);
    const socket = connect(address);
    const connection = new OwnerConnection(socket);
    return new Promise<OwnerConnection | undefined>((resolve, reject) => {
      let ending = new StationError('owner_lost', 'the owner of the home went away before it answered');
      socket.on('close', () => {
        resolve(undefined);
        for (const pending of connection.#pending.values()) pending.reject(ending);
      });
      listen<FromOwner>(socket, (message) => {
        if ('goodbye' in message) ending = LEAVING;
        else if ('id' in message) connection.#receive(message);
        else if (message.hello === PROTOCOL)
          resolve(Object.assign(connection, { daemon: message.daemon, pid: message.pid }));
        else {
          const why = `process ${message.pid}, another version of Stationmaster, owns the home`;
          reject(new StationError('owner_differs', why));
          socket.destroy();
        }
      });
    }).finally(release);
  }

  #receive(message: Extract<FromOwner, { id: number }>): void {
    const pending = this.#pending.get(message.id);
    if ('event' in message) pending?.emit(message.event);
    else if ('error' in message) pending?.reject(StationError.from(message.error));
    else pending?.resolve(message.result);
  }

  async ask(operation: string, request: unknown, { asker, signal, emit }: OperationContext): Promise<unknown> {
    if (!this.socket.writable) throw LEAVING;
    const id = this.#next++;
    const cancel = (): void => send(this.socket, { id, cancel: true });
    try {
      return await new Promise((resolve, reject) => {
        send(this.socket, { id, operation, request, asker });
        this.#pending.set(id, { resolve, reject, emit });
        if (signal.aborted) cancel();
        signal.addEventListener('abort', cancel);
      });
    } finally {
      signal.removeEventListener('abort', cancel);
      this.#pending.delete(id);
      if (this.#closing) this.close();
    }
  }

  /** Leaves at once. What was asked for goes on (K8), and its request rejects. */
  hangUp(): void {
    this.socket.destroy();
  }

  /** Closes the socket once all pending requests are answered. */
  close(): void {
    this.#closing = true;
    if (this.#pending.size === 0) this.socket.end();
  }
}
