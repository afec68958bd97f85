// Runs each serving plugin's `health` probe on its schedule.
import { setTimeout as sleep } from 'node:timers/promises';
import { steadyNow } from '../../schemas/clock.js';
import { givesCommand, type Health } from '../../schemas/documents.js';
import { nextAfter, problem, type Problem, StationError, wasStopped } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { count } from '../../schemas/text.js';
import { grantProblem, label } from '../../station/registry/admission.js';
import type { Serving } from '../../station/registry/registry.js';
import type { Station } from '../../station/station.js';
import { bareDecision } from '../ledger/decision.js';
import type { Ledger } from '../ledger/ledger.js';
import { obstacleTo, undo } from './undo.js';

export interface HealthListener {
  /** A plugin was rolled back, became unhealthy or recovered, so the status needs reporting. */
  changed(): void;
  /** The station itself failed while probing. The watch goes on. */
  failed(error: unknown): void;
}

/** The probes since the last good one. */
interface Streak {
  /** Those that failed, for any reason. */
  failures: number;
  /** Those for which the plugin is to blame, and when the first of them began. */
  own: number;
  since: number;
}

/** It is the same for every such fault, since a new hint makes a new report. */
const OUTAGE_HINT =
  'this may pass, so it is not rolled back; mend what the message names, or take a host that it does not need out of its grant';

export class HealthWatch {
  /** By "plugin generation". */
  readonly #watches = new Map<string, AbortController>();
  readonly #running = new Set<Promise<void>>();

  constructor(
    private readonly station: Station,
    private readonly ledger: Ledger,
    private readonly listener: HealthListener,
  ) {}

  /** Watches the generations that serve now, and no others. */
  sync(): void {
    const wanted = new Map(
      this.station.registry.withHealth().map((one) => [`${one.manifest.id} ${one.generation}`, one]),
    );
    for (const [key, stop] of this.#watches) {
      if (wanted.delete(key)) continue;
      stop.abort();
      this.#watches.delete(key);
    }
    for (const { manifest } of wanted.values()) this.watch(manifest.id);
  }

  /** Starts to watch the generation of `plugin` that serves, unless it is watched already. */
  watch(plugin: string): void {
    const { manifest, generation = 0 } = this.station.registry.serving(plugin) ?? {};
    const key = `${plugin} ${generation}`;
    if (!manifest?.health || this.#watches.has(key)) return;
    const stop = new AbortController();
    this.#watches.set(key, stop);
    const running = this.#watch(manifest.id, generation, manifest.health, stop.signal).finally(() =>
      this.#running.delete(running),
    );
    this.#running.add(running);
  }

  async stop(): Promise<void> {
    for (const stop of this.#watches.values()) stop.abort();
    await Promise.all(this.#running);
  }

  async #watch(plugin: string, generation: number, health: Health, signal: AbortSignal): Promise<void> {
    const streak = { failures: 0, own: 0, since: 0 };
    while (!signal.aborted) {
      await this.#check(plugin, generation, health, streak, signal).catch((error: unknown) =>
        this.listener.failed(error),
      );
      await sleep(health.interval_ms, undefined, { signal }).catch(() => {});
    }
  }

  async #check(plugin: string, generation: number, health: Health, streak: Streak, signal: AbortSignal): Promise<void> {
    const { station, ledger } = this;
    const serving = station.registry.serving(plugin);
    const stopped = serving?.grant.disabled || station.registry.revocations.of(plugin) || station.leases.pause(plugin);
    if (serving?.generation !== generation || stopped) return;
    // A probe is skipped if the grant no longer allows it, since the plugin is not to blame for that.
    const { manifest, grant } = serving;
    if (grantProblem(manifest, grant) || !givesCommand(grant, health.command)) return;

    const started = steadyNow();
    const error = await this.#probe(serving, health, signal);
    // A probe that an operator ended, or that the station could not time, says nothing about the plugin.
    if (error && (wasStopped(error) || error.code === 'station_paused')) return;
    if (!same(station.registry.serving(plugin), serving)) return;
    if (!error) {
      streak.failures = streak.own = 0;
      return this.#setHealth(serving, null);
    }

    // R9. An outage can degrade a plugin, but never rolls it back.
    const isOwn = nextAfter(error) !== 'wait';
    if (isOwn && streak.own++ === 0) streak.since = started;
    const isToBlame = streak.own >= health.failures;
    if (++streak.failures < health.failures || (isToBlame && !isOwn)) return;
    const cause = `${label(serving.manifest)} failed its health probe ${count(health.failures, 'time')} in a row: ${error.message}`;
    if (!isToBlame) return this.#setHealth(serving, problem('unhealthy', cause, { hint: OUTAGE_HINT }));
    if (await undo(station, ledger, plugin, streak.since, cause)) return this.listener.changed();
    const obstacle = obstacleTo(ledger.probations.undoneBy(plugin, streak.since, station.registry), station.registry);
    this.#setHealth(serving, problem('unhealthy', obstacle ? `not rolled back, because ${obstacle}: ${cause}` : cause));
  }

  /** Records why the plugin is unhealthy, or null if it is well, and reports that if it is news. */
  #setHealth(serving: Serving, found: Problem | null): void {
    const { conditions, log, trusted } = this.ledger;
    const [plugin, generation] = [serving.manifest.id, serving.generation];
    const isNews = this.station.store.transaction(() => {
      const changed = found
        ? conditions.recordHealthFailure(plugin, generation, found)
        : conditions.recovered(plugin, generation);
      if (!changed) return false;
      const outcome = found ? 'degraded' : 'withdrawn';
      const decision = bareDecision({ plugin, action: 'probe', outcome, commit: trusted.get() ?? '' }, serving);
      log.add({ ...decision, problem: found });
      return true;
    });
    if (isNews) this.listener.changed();
  }

  async #probe(serving: Serving, { command, input }: Health, signal: AbortSignal): Promise<Problem | null> {
    try {
      const { id, error } = await this.station.probe(serving, { command, input, caller: 'health', signal });
      // A year of good probes would bury the calls that matter.
      if (!error) this.station.records.forgetUnlessItCalledService(id);
      return error;
    } catch (error) {
      if (error instanceof StationError && error.code === 'station_paused') return error.problem;
      throw error;
    }
  }
}
