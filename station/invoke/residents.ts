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
import { Resident, type ServerCall } from './resident.js';

/** What a resident was started under. A policy revision stands for the whole grant, its services and secrets included. */
export interface Tenancy {
  plugin: string;
  generation: number;
  policy_revision: number | null;
  allocation: string;
}

interface Place {
  tenancy: Tenancy;
  resident: Resident;
  live: boolean;
  /** Settles when the call that it serves is over. */
  busy: Promise<unknown> | undefined;
  idle_since: number;
}

interface Parts {
  ports: Ports;
  registry: Registry;
  allocations: Allocations;
  materializations: Materializations;
}

export class Residents {
  readonly #places = new Map<string, Place>();
  readonly #ending = new Set<Promise<unknown>>();
  #watch: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly parts: Parts) {}

  /** Only a live call may find a resident or leave one. Any other has a server to itself. */
  serve(tenancy: Tenancy, live: boolean, call: ServerCall): Promise<Json> {
    const { signal } = call.broker;
    const key = `server:${live ? Object.values(tenancy).join(':') : randomUUID()}`;
    return this.parts.materializations.inTurn(key, signal, async () => {
      const found = this.#places.get(key);
      if (found && !this.#mayStay(found)) await this.#end(key, found);
      while (!this.#places.has(key) && !this.#makeRoom(live))
        await unlessAborted(Promise.race(this.#inLane(live).flatMap(([, { busy }]) => busy ?? [])), signal);
      const place = this.#places.get(key) ?? this.#add(key, tenancy, live);
      const served = this.#use(key, place, call);
      place.busy = served.catch(() => {});
      return served;
    });
  }

  /** Ends each resident that waits for a call and should get none. One that is busy is judged when its call ends. */
  review(): void {
    for (const [key, place] of this.#places) if (!place.busy && !this.#mayStay(place)) void this.#end(key, place);
  }

  async #use(key: string, place: Place, call: ServerCall): Promise<Json> {
    let answer: Json | StationError;
    let stays = false;
    try {
      answer = await place.resident.serve(call);
      place.idle_since = performance.now();
      stays = this.#mayStay(place);
    } finally {
      place.busy = undefined;
      if (!stays) await this.#end(key, place);
    }
    if (answer instanceof StationError) throw answer;
    return answer;
  }

  #mayStay({ tenancy, live, idle_since }: Place): boolean {
    const { registry, allocations } = this.parts;
    if (this.#closed || !live || performance.now() - idle_since > LIMITS.resident_idle_ms) return false;
    const { plugin, generation, policy_revision, allocation } = tenancy;
    const serving = registry.serving(plugin);
    const current = serving?.generation === generation && serving.policy_revision === policy_revision;
    return current && !registry.revocations.of(plugin) && allocations.lasts(allocation);
  }

  #inLane(live: boolean): [string, Place][] {
    return [...this.#places].filter(([, place]) => place.live === live);
  }

  /** If need be, it ends the resident that has been idle longest. */
  #makeRoom(live: boolean): boolean {
    const taken = this.#inLane(live);
    if (taken.length < (live ? LIMITS.resident_servers : LIMITS.lane_places.probe)) return true;
    const [idle] = taken.filter(([, { busy }]) => !busy).sort(([, a], [, b]) => a.idle_since - b.idle_since);
    if (idle) void this.#end(...idle);
    return idle !== undefined;
  }

  #add(key: string, tenancy: Tenancy, live: boolean): Place {
    const { ports, materializations } = this.parts;
    const place = { tenancy, resident: new Resident(ports, materializations), live, busy: undefined, idle_since: 0 };
    this.#places.set(key, place);
    if (!live) return place;
    ports.servers.atClose(this.#close);
    this.#watch ??= setInterval(() => this.review(), LIMITS.resident_review_ms).unref();
    return place;
  }

  /** A directory that cannot be removed now is an orphan, which the next owner removes. */
  #end(key: string, { resident }: Place): Promise<unknown> {
    this.#places.delete(key);
    const ending: Promise<unknown> = resident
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
