// The processes of MCP servers, and the sessions with remote ones, that are kept between calls. Memory bounds how many.
import { randomUUID } from 'node:crypto';
import { unlessAborted } from '../../schemas/abort.js';
import { groupBy } from '../../schemas/group.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ServerAnswer } from '../../schemas/server-answer.js';
import type { Station } from '../station.js';

/** What a server was started under. The policy revision stands for the whole grant, its services and secrets included. */
export interface ServerKey {
  plugin: string;
  generation: number;
  policy_revision: number | null;
  /** Its workspace and holder, and whatever else keeps one caller's calls from another's process. */
  scope: string;
}

interface Kept {
  /** Undefined until it has a process to measure. */
  memoryBytes(): number | undefined;
  end(): Promise<void>;
}

/** One call's need of a server. All calls with the same key must make the same kind of server. */
export interface PoolRequest<Server extends Kept> {
  serverKey: ServerKey;
  /** Only live calls, and those of one replay, share a kept server. Any other gets a new one, which ends with the call. */
  live: boolean;
  caller: string;
  /** How many servers may have this key. */
  capacity: number;
  signal: AbortSignal;
  /** Whether a server that has had this call's files may still be kept. */
  mayStay: () => boolean;
  make: () => Server;
  /** If it throws, the server is ended. */
  use: (server: Server) => Promise<ServerAnswer>;
}

interface Entry extends Pick<PoolRequest<Kept>, 'serverKey' | 'live' | 'caller' | 'mayStay'> {
  key: string;
  server: Kept;
  /** Settles when the call that it serves is over. */
  busy: Promise<unknown> | undefined;
  idle_since: number;
  /** A stopped process does not grow, so it is measured at most once between two calls. */
  idle_bytes: number | undefined;
}

function bytesOf(entry: Entry): number {
  if (entry.busy) return entry.server.memoryBytes() ?? LIMITS.starting_server_bytes;
  return (entry.idle_bytes ??= entry.server.memoryBytes() ?? 0);
}

const total = (entries: Entry[]): number => entries.reduce((sum, entry) => sum + bytesOf(entry), 0);

export class ServerPool {
  readonly #entries = new Map<string, Entry[]>();
  readonly #ending = new Set<Promise<unknown>>();
  #watch: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly deps: Pick<Station, 'lane' | 'ports' | 'registry' | 'turns'>) {}

  serve<Server extends Kept>(request: PoolRequest<Server>): Promise<ServerAnswer> {
    const { serverKey, live, caller, capacity, signal } = request;
    const key = `server:${live ? Object.values(serverKey).join(':') : randomUUID()}`;
    const idle = (): Entry | undefined => this.#entries.get(key)?.find(({ busy }) => !busy);
    const inTurn = async (): Promise<ServerAnswer> => {
      for (let found = idle(); found && !this.#mayBeKept(found); found = idle()) await this.#end(found);
      while (!idle() && !this.#makeRoom(request))
        await unlessAborted(Promise.race(this.#inLane(live).flatMap(({ busy }) => busy ?? [])), signal);
      const entry = idle() ?? this.#add(key, request);
      const served = this.#use(entry, request);
      entry.busy = served.catch(() => {});
      return served;
    };
    return this.deps.turns.run(key, inTurn, signal, { caller, capacity });
  }

  /** Ends each idle server that may get no more calls. A busy one is checked when its call ends. */
  review(): void {
    for (const entry of this.#inLane(true)) if (!entry.busy && !this.#mayBeKept(entry)) void this.#end(entry);
  }

  /** For when what the plugin's servers hold in memory or on disk has been withdrawn. */
  async endIdle(plugin: string): Promise<void> {
    const idle = this.#inLane(true).filter(({ busy, serverKey }) => !busy && serverKey.plugin === plugin);
    await Promise.all(idle.map((entry) => this.#end(entry)));
  }

  async #use<Server extends Kept>(entry: Entry, { mayStay, use }: PoolRequest<Server>): Promise<ServerAnswer> {
    let stays = false;
    entry.mayStay = mayStay;
    try {
      const answer = await use(entry.server as Server);
      entry.idle_since = performance.now();
      stays = this.#mayBeKept(entry);
      return answer;
    } finally {
      entry.busy = entry.idle_bytes = undefined;
      if (!stays) await this.#end(entry);
    }
  }

  #mayBeKept({ serverKey, live, idle_since, mayStay }: Entry): boolean {
    const { registry } = this.deps;
    if (this.#closed || !live || performance.now() - idle_since > LIMITS.resident_idle_ms) return false;
    const { plugin, generation, policy_revision } = serverKey;
    const serving = registry.serving(plugin);
    const current = serving?.generation === generation && serving.policy_revision === policy_revision;
    return current && !registry.revocations.of(plugin) && mayStay();
  }

  #inLane(live: boolean): Entry[] {
    return [...this.#entries.values()].flat().filter((entry) => entry.live === live);
  }

  /** Ends idle servers until `wanted` more bytes fit, first those of the caller that holds the most. Gives the bytes then held. */
  #shrink(wanted: number): number {
    const most = this.deps.ports.servers.machineBytes() * LIMITS.resident_memory_share - wanted;
    let held = total(this.#inLane(true));
    while (held > most) {
      const idle = groupBy(
        this.#inLane(true).filter(({ busy }) => !busy),
        ({ caller }) => caller,
      );
      const [largest = []] = [...idle.values()].sort((a, b) => total(b) - total(a));
      const [oldest] = largest.sort((a, b) => a.idle_since - b.idle_since);
      if (!oldest) break;
      held -= bytesOf(oldest);
      void this.#end(oldest);
    }
    return held;
  }

  /** Gives whether another server may start. A caller with no busy server may go further, so that others cannot shut it out. */
  #makeRoom({ live, caller }: Pick<Entry, 'live' | 'caller'>): boolean {
    if (!live) return this.#inLane(false).length < LIMITS.lane_capacity.probe;
    const needed = this.#shrink(LIMITS.starting_server_bytes) + LIMITS.starting_server_bytes;
    const busy = this.#inLane(true).filter((entry) => entry.busy !== undefined);
    const share = busy.some((entry) => entry.caller === caller)
      ? LIMITS.resident_memory_share
      : LIMITS.reserved_memory_share;
    return busy.length === 0 || needed <= this.deps.ports.servers.machineBytes() * share;
  }

  #add(key: string, { serverKey, live, caller, mayStay, make }: Omit<PoolRequest<Kept>, 'use'>): Entry {
    const unused = { busy: undefined, idle_since: 0, idle_bytes: undefined };
    const entry = { key, serverKey, live, caller, mayStay, server: make(), ...unused };
    this.#entries.set(key, [...(this.#entries.get(key) ?? []), entry]);
    if (!live) return entry;
    // Whoever made a disposable station closes it.
    if (this.deps.lane === 'live') this.deps.ports.servers.atClose(this.close);
    this.#watch ??= setInterval(() => (this.review(), this.#shrink(0)), LIMITS.resident_review_ms).unref();
    return entry;
  }

  /** A directory that cannot be removed now is an orphan, which the next owner removes. */
  #end(entry: Entry): Promise<unknown> {
    const others = this.#entries.get(entry.key)?.filter((one) => one !== entry) ?? [];
    if (others.length > 0) this.#entries.set(entry.key, others);
    else this.#entries.delete(entry.key);
    const ending: Promise<unknown> = entry.server
      .end()
      .catch(() => {})
      .then(() => this.#ending.delete(ending));
    this.#ending.add(ending);
    return ending;
  }

  readonly close = async (): Promise<void> => {
    this.#closed = true;
    clearInterval(this.#watch);
    this.review();
    await Promise.all(this.#ending);
  };
}
