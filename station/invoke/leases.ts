// K2. A running call leases its generation and its allocation. A retired generation is unloaded when its last lease ends.
import { unlessAborted } from '../../schemas/abort.js';
import type { Manifest } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { Ports } from '../ports/ports.js';
import type { Registry, Serving } from '../registry/registry.js';
import type { ServerPool } from './server-pool.js';

export interface Lease {
  invocation: string;
  manifest: Manifest;
  allocation: string;
  /** Settles, and never rejects, once the call is over and recorded. */
  ended: Promise<unknown>;
  end(reason: StationError): void;
  recheck(): void;
}

export class Leases {
  readonly #held = new Set<Lease>();
  readonly #retired = new Set<string>();
  readonly #pauses = new Map<string, Promise<unknown>>();
  /** By plugin: the newest generation that a cold replacement has ended. */
  readonly #drained = new Map<string, number>();

  constructor(
    private readonly registry: Registry,
    private readonly ports: Ports,
    private readonly serverPool: ServerPool,
  ) {}

  all(): Lease[] {
    return [...this.#held];
  }

  of(plugins: string[]): Lease[] {
    return this.all().filter(({ manifest }) => plugins.includes(manifest.id));
  }

  hold(lease: Lease): void {
    this.#held.add(lease);
    void lease.ended.then(() => {
      this.#held.delete(lease);
      if (this.#retired.delete(lease.manifest.sha256)) this.retire(lease.manifest);
    });
  }

  /** K3. Call it after grants have changed. A process cannot give back its open files, so one that lost access is killed. */
  recheck(): void {
    for (const lease of this.#held) lease.recheck();
    this.serverPool.review();
  }

  /** Unloads an artifact unless it serves: now, or when the last call that runs it ends. */
  retire({ runtime, sha256 }: Manifest): void {
    this.serverPool.review();
    const loader = runtime === 'mcp-stdio' ? this.ports.servers : this.ports.runtimes[runtime];
    if (this.all().some(({ manifest }) => manifest.sha256 === sha256)) this.#retired.add(sha256);
    else if (!this.registry.servesArtifact(sha256)) loader?.unload(sha256);
  }

  /** What a new call to this plugin must wait for, if anything. */
  pause(plugin: string): Promise<unknown> | undefined {
    return this.#pauses.get(plugin);
  }

  /** Waits for the end of the plugin's pause. */
  async resumed(plugin: string, signal = new AbortController().signal): Promise<void> {
    await unlessAborted(Promise.resolve(this.pause(plugin)), signal).catch(() => {
      throw new StationError('cancelled', 'the caller cancelled the call while it was queued');
    });
  }

  /** After a cold replacement the old bytes never run again, not even for a caller that resolved its tools before it. */
  wasDrained({ manifest, generation }: Serving): boolean {
    return generation <= (this.#drained.get(manifest.id) ?? 0);
  }

  /** Queues new calls to these plugins while `work` runs. `work` is given a promise that their running calls have ended. */
  async paused<Result>(plugins: string[], work: (drained: Promise<unknown>) => Promise<Result>): Promise<Result> {
    let resume = (): void => {};
    const over = new Promise<void>((resolve) => (resume = resolve));
    const generationOf = (plugin: string): number => this.registry.serving(plugin)?.generation ?? 0;
    const before = new Map(plugins.map((plugin) => [plugin, generationOf(plugin)]));
    for (const plugin of plugins) this.#pauses.set(plugin, over);
    try {
      return await work(Promise.all(this.of(plugins).map(({ ended }) => ended)));
    } finally {
      for (const plugin of plugins) if (this.#pauses.get(plugin) === over) this.#pauses.delete(plugin);
      resume();
      for (const [plugin, generation] of before)
        if (generationOf(plugin) !== generation) this.#drained.set(plugin, generation);
    }
  }
}
