// The MCP servers that are kept between calls: at most one for each generation and workspace.
import { randomUUID } from 'node:crypto';
import { unlessAborted } from '../../schemas/abort.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ServerAnswer } from '../../schemas/server-answer.js';
import type { Station } from '../station.js';
import type { CopyDeps } from '../workspace/copy-directory.js';
import { type ServerCall, ServerProcess } from './server-process.js';

/** What a server was started under. The policy revision stands for the whole grant, its services and secrets included. */
export interface ServerKey {
  plugin: string;
  generation: number;
  policy_revision: number | null;
  /** Its workspace, and whatever else keeps one caller's calls from another's process. */
  scope: string;
}

interface PoolEntry {
  serverKey: ServerKey;
  process: ServerProcess;
  live: boolean;
  /** From its latest call. */
  mayStay: ServerCall['mayStay'];
  /** Settles when the call that it serves is over. */
  busy: Promise<unknown> | undefined;
  idle_since: number;
}

export class ServerProcesses {
  readonly #entries = new Map<string, PoolEntry>();
  readonly #ending = new Set<Promise<unknown>>();
  #watch: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly deps: Pick<Station, 'ports' | 'registry'> & CopyDeps) {}

  /** Only live calls share a kept server. A test call gets a new one, which ends with the call. */
  serve(serverKey: ServerKey, live: boolean, call: ServerCall): Promise<ServerAnswer> {
    const { signal } = call.broker;
    const key = `server:${live ? Object.values(serverKey).join(':') : randomUUID()}`;
    const inTurn = async (): Promise<ServerAnswer> => {
      const found = this.#entries.get(key);
      if (found && !this.#mayBeKept(found)) await this.#end(key, found);
      while (!this.#entries.has(key) && !this.#makeRoom(live))
        await unlessAborted(Promise.race(this.#inLane(live).flatMap(([, { busy }]) => busy ?? [])), signal);
      const entry = this.#entries.get(key) ?? this.#add(key, serverKey, live);
      const served = this.#use(key, entry, call);
      entry.busy = served.catch(() => {});
      return served;
    };
    return this.deps.turns.run(key, inTurn, signal);
  }

  /** Ends each idle server that may get no more calls. A busy one is checked when its call ends. */
  review(): void {
    for (const [key, entry] of this.#entries) if (!entry.busy && !this.#mayBeKept(entry)) void this.#end(key, entry);
  }

  async #use(key: string, entry: PoolEntry, call: ServerCall): Promise<ServerAnswer> {
    let stays = false;
    entry.mayStay = call.mayStay;
    try {
      const answer = await entry.process.serve(call);
      entry.idle_since = performance.now();
      stays = this.#mayBeKept(entry);
      return answer;
    } finally {
      entry.busy = undefined;
      if (!stays) await this.#end(key, entry);
    }
  }

  #mayBeKept({ serverKey, live, idle_since, mayStay }: PoolEntry): boolean {
    const { registry } = this.deps;
    if (this.#closed || !live || performance.now() - idle_since > LIMITS.resident_idle_ms) return false;
    const { plugin, generation, policy_revision } = serverKey;
    const serving = registry.serving(plugin);
    const current = serving?.generation === generation && serving.policy_revision === policy_revision;
    return current && !registry.revocations.of(plugin) && mayStay();
  }

  #inLane(live: boolean): [string, PoolEntry][] {
    return [...this.#entries].filter(([, entry]) => entry.live === live);
  }

  /** Gives whether there is room for another server. If need be, it ends the one that has been idle longest. */
  #makeRoom(live: boolean): boolean {
    const taken = this.#inLane(live);
    if (taken.length < (live ? LIMITS.resident_servers : LIMITS.lane_capacity.probe)) return true;
    const [idle] = taken.filter(([, { busy }]) => !busy).sort(([, a], [, b]) => a.idle_since - b.idle_since);
    if (idle) void this.#end(...idle);
    return idle !== undefined;
  }

  #add(key: string, serverKey: ServerKey, live: boolean): PoolEntry {
    const { ports } = this.deps;
    const entry = {
      serverKey,
      process: new ServerProcess(ports, this.deps, live ? `${serverKey.plugin} ${serverKey.scope}` : key),
      live,
      mayStay: () => true,
      busy: undefined,
      idle_since: 0,
    };
    this.#entries.set(key, entry);
    if (!live) return entry;
    ports.servers.atClose(this.#close);
    this.#watch ??= setInterval(() => this.review(), LIMITS.resident_review_ms).unref();
    return entry;
  }

  /** A directory that cannot be removed now is an orphan, which the next owner removes. */
  #end(key: string, { process }: PoolEntry): Promise<unknown> {
    this.#entries.delete(key);
    const ending: Promise<unknown> = process
      .end()
      .catch(() => {})
      .then(() => this.#ending.delete(ending));
    this.#ending.add(ending);
    return ending;
  }

  readonly #close = async (): Promise<void> => {
    this.#closed = true;
    clearInterval(this.#watch);
    this.review();
    await Promise.all(this.#ending);
  };
}
