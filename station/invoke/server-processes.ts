// Which MCP servers stay between calls: one for each generation and allocation, while nothing speaks against it.
import { randomUUID } from 'node:crypto';
import { unlessAborted } from '../../schemas/abort.js';
import { StationError } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Ports } from '../ports.js';
import type { Registry } from '../registry/registry.js';
import type { Allocations } from '../workspace/allocations.js';
import type { Materializations } from '../workspace/materializations.js';
import { ServerProcess, type ServerCall } from './server-process.js';

/** What a resident was started under. A policy revision stands for the whole grant, its services and secrets included. */
export interface ServerKey {
  plugin: string;
  generation: number;
  policy_revision: number | null;
  allocation: string;
}

interface PoolEntry {
  serverKey: ServerKey;
  process: ServerProcess;
  live: boolean;
  /** Settles when the call that it serves is over. */
  busy: Promise<unknown> | undefined;
  idle_since: number;
}

interface ServerProcessesDeps {
  ports: Ports;
  registry: Registry;
  allocations: Allocations;
  materializations: Materializations;
}

export class ServerProcesses {
  readonly #places = new Map<string, PoolEntry>();
  readonly #ending = new Set<Promise<unknown>>();
  #watch: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly parts: ServerProcessesDeps) {}

  /** Only a live call may find a resident or leave one. Any other has a server to itself. */
  serve(serverKey: ServerKey, live: boolean, call: ServerCall): Promise<Json> {
    const { signal } = call.broker;
    const key = `server:${live ? Object.values(serverKey).join(':') : randomUUID()}`;
    return this.parts.materializations.inTurn(key, signal, async () => {
      const found = this.#places.get(key);
      if (found && !this.#mayStay(found)) await this.#end(key, found);
      while (!this.#places.has(key) && !this.#makeRoom(live))
        await unlessAborted(Promise.race(this.#inLane(live).flatMap(([, { busy }]) => busy ?? [])), signal);
      const place = this.#places.get(key) ?? this.#add(key, serverKey, live);
      const served = this.#use(key, place, call);
      place.busy = served.catch(() => {});
      return served;
    });
  }

  /** Ends each resident that waits for a call and should get none. One that is busy is judged when its call ends. */
  review(): void {
    for (const [key, place] of this.#places) if (!place.busy && !this.#mayStay(place)) void this.#end(key, place);
  }

  async #use(key: string, place: PoolEntry, call: ServerCall): Promise<Json> {
    let answer: Json | StationError;
    let stays = false;
    try {
      answer = await place.process.serve(call);
      place.idle_since = performance.now();
      stays = this.#mayStay(place);
    } finally {
      place.busy = undefined;
      if (!stays) await this.#end(key, place);
    }
    if (answer instanceof StationError) throw answer;
    return answer;
  }

  #mayStay({ serverKey, live, idle_since }: PoolEntry): boolean {
    const { registry, allocations } = this.parts;
    if (this.#closed || !live || performance.now() - idle_since > LIMITS.resident_idle_ms) return false;
    const { plugin, generation, policy_revision, allocation } = serverKey;
    const serving = registry.serving(plugin);
    const current = serving?.generation === generation && serving.policy_revision === policy_revision;
    return current && !registry.revocations.of(plugin) && allocations.lasts(allocation);
  }

  #inLane(live: boolean): [string, PoolEntry][] {
    return [...this.#places].filter(([, place]) => place.live === live);
  }

  /** If need be, it ends the resident that has been idle longest. */
  #makeRoom(live: boolean): boolean {
    const taken = this.#inLane(live);
    if (taken.length < (live ? LIMITS.resident_servers : LIMITS.lane_capacity.probe)) return true;
    const [idle] = taken.filter(([, { busy }]) => !busy).sort(([, a], [, b]) => a.idle_since - b.idle_since);
    if (idle) void this.#end(...idle);
    return idle !== undefined;
  }

  #add(key: string, serverKey: ServerKey, live: boolean): PoolEntry {
    const { ports, materializations } = this.parts;
    const place = {
      serverKey,
      process: new ServerProcess(ports, materializations),
      live,
      busy: undefined,
      idle_since: 0,
    };
    this.#places.set(key, place);
    if (!live) return place;
    ports.servers.atClose(this.#close);
    this.#watch ??= setInterval(() => this.review(), LIMITS.resident_review_ms).unref();
    return place;
  }

  /** A directory that cannot be removed now is an orphan, which the next owner removes. */
  #end(key: string, { process }: PoolEntry): Promise<unknown> {
    this.#places.delete(key);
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
