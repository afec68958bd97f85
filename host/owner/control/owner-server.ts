// Runs operations while this process owns a home, both its own and those from the control socket.
import { StationError } from '../../../schemas/errors.js';
import { type Home, inHome } from '../../home/home.js';
import type { OperationContext } from '../context.js';
import type { HomeLock } from '../lock.js';
import { type OperationName, perform } from '../operations/operations.js';
import { Owner } from '../owner.js';
import { type ControlServer, serveControl } from './listener.js';

/** These operations stop work, or let it end, so they are still accepted during shutdown. */
const URGENT: readonly string[] = [
  'revoke',
  'cancel',
  'suspend',
  'token_revoke',
  'client_answer',
] satisfies OperationName[];

export class OwnerServer {
  readonly #active = new Set<Promise<unknown>>();
  #server: ControlServer | undefined;
  #closed: Promise<void> | undefined;

  private constructor(
    readonly owner: Owner,
    private readonly daemon: boolean,
  ) {}

  static async begin(home: Home, lock: HomeLock, daemon: boolean): Promise<OwnerServer> {
    try {
      const owner = inHome(home, () => new Owner(home, lock, daemon));
      await owner.startTracing();
      const ownerServer = new OwnerServer(owner, daemon);
      ownerServer.#server = await serveControl(home, daemon, (...asked) => ownerServer.ask(...asked));
      return ownerServer;
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  /** Whether anybody is connected, or anything runs. */
  get busy(): boolean {
    // A wait for changes may have outlasted its client.
    return (
      this.#active.size -
        this.owner.changes.waiting +
        this.owner.station.leases.all().length +
        (this.#server?.connections() ?? 0) >
      0
    );
  }

  get leaving(): boolean {
    return this.#closed !== undefined;
  }

  async ask(operation: string, request: unknown, context: OperationContext): Promise<unknown> {
    // Another process needs the home's lock. Every owner except the daemon shuts down to release it.
    if (operation === 'leave') return void (this.daemon || this.close());
    if (this.leaving && !(URGENT.includes(operation) && this.#server))
      throw new StationError('owner_leaving', 'the owner of the home is shutting down');
    const answered = perform(this.owner, operation, request, context);
    this.#active.add(answered);
    return answered.finally(() => this.#active.delete(answered));
  }

  /** Takes no new work, lets what runs finish, and frees the home. */
  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<void> {
    const { leases, approvals } = this.owner.station;
    // A run may go on for hours, and loses nothing by a pause.
    this.owner.station.runs.pauseAll();
    approvals.abandonAll();
    this.owner.changes.endWaits();
    this.owner.clientRequests.abandonAll();
    while (this.#active.size + leases.all().length > 0) {
      await Promise.allSettled([...this.#active, ...leases.all().map(({ ended }) => ended)]);
      // Lets the results be written to their sockets before the `goodbye` message.
      await new Promise(setImmediate);
    }
    const server = this.#server;
    this.#server = undefined;
    await server?.close();
    await this.owner.close();
  }
}
