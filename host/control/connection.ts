// A client's end of the control socket.
import { existsSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import type { Watch } from '../../reconciler/gate/gate.js';
import { StationError } from '../../schemas/errors.js';
import type { Home } from '../home.js';
import { listen, PROTOCOL, send, socketAddress, type FromOwner } from './protocol.js';

interface Pending {
  resolve(result: unknown): void;
  reject(error: StationError): void;
  progress(message: string): void;
}

const LEAVING = new StationError('owner_leaving', 'the owner of the home has shut down');

export class Connection {
  /** Whether the owner is `station serve`. */
  daemon = false;
  pid = 0;
  readonly #pending = new Map<number, Pending>();
  #next = 1;
  #closing = false;

  private constructor(private readonly socket: Socket) {}

  /** Undefined if nobody answers. */
  static open(home: Home): Promise<Connection | undefined> {
    if (!existsSync(home.control)) return Promise.resolve(undefined);
    const { address, release } = socketAddress(home);
    const socket = connect(address);
    const connection = new Connection(socket);
    return new Promise<Connection | undefined>((resolve, reject) => {
      let ending = new StationError('owner_lost', 'the owner of the home went away before it answered');
      socket.on('close', () => {
        resolve(undefined);
        for (const pending of connection.#pending.values()) pending.reject(ending);
      });
      listen<FromOwner>(socket, (message) => {
        if ('goodbye' in message) ending = LEAVING;
        else if ('id' in message) connection.#hear(message);
        else if (message.hello === PROTOCOL)
          resolve(Object.assign(connection, { daemon: message.daemon, pid: message.pid }));
        else {
          reject(
            new StationError(
              'owner_differs',
              `process ${message.pid}, another version of Stationmaster, owns the home`,
            ),
          );
          socket.destroy();
        }
      });
    }).finally(release);
  }

  #hear(message: Extract<FromOwner, { id: number }>): void {
    const pending = this.#pending.get(message.id);
    if ('progress' in message) pending?.progress(message.progress);
    else if ('error' in message) pending?.reject(StationError.from(message.error));
    else pending?.resolve(message.result);
  }

  async ask(operation: string, request: object, watch: Watch): Promise<unknown> {
    if (!this.socket.writable) throw LEAVING;
    const id = this.#next++;
    const cancel = (): void => send(this.socket, { id, cancel: true });
    try {
      return await new Promise((resolve, reject) => {
        send(this.socket, { id, operation, request });
        this.#pending.set(id, { resolve, reject, progress: (message) => watch.progress(message) });
        if (watch.signal.aborted) cancel();
        watch.signal.addEventListener('abort', cancel);
      });
    } finally {
      watch.signal.removeEventListener('abort', cancel);
      this.#pending.delete(id);
      if (this.#closing) this.close();
    }
  }

  /** Hangs up once what it has asked is answered. */
  close(): void {
    this.#closing = true;
    if (this.#pending.size === 0) this.socket.end();
  }
}
