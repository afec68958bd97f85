// Every label takes its values from a short, fixed list, so ten thousand plugins make no more series than one.
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { orUndefined } from '../../../adapters/fallible.js';
import { freeBytes } from '../../../adapters/files.js';
import { showsHealth } from '../../owner/faults.js';
import type { Owner } from '../../owner/owner.js';
import { POLL_RESULTS } from './loop.js';
import type { NotifyResult } from './notify.js';
import { WEBHOOK_RESULTS } from './webhook.js';

const CALL_STATES = ['succeeded', 'failed', 'cancelled'];
const STATES = ['ready', 'waiting', 'rejected', 'degraded', 'revoked'] as const;

export class Metrics {
  readonly registry = new Registry();
  readonly polled = this.#counter('polls', 'Polls, by their result.', 'result', POLL_RESULTS);
  readonly hooked = this.#counter('webhooks', 'Webhooks received.', 'result', WEBHOOK_RESULTS);
  readonly notified = this.#counter<NotifyResult>('notifications', 'Notifications.', 'result', ['sent', 'dropped']);
  readonly lastGood = this.#gauge(
    'last_good_pass_timestamp_seconds',
    'When a pass last used the head, or a poll found that head unmoved.',
  );

  constructor({ home, events, station, ledger, faults: ownFaults }: Owner) {
    const registers = [this.registry];
    const histogram = (name: string, help: string): Histogram =>
      new Histogram({ name: `station_${name}`, help, buckets: [0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300], registers });

    const passed = this.#counter('passes', 'Passes, by their outcome.', 'state', ['ready', 'partial', 'stalled']);
    const passSeconds = histogram('pass_duration_seconds', 'How long passes took.');
    const gauges = (['plugins', 'environments'] as const).map((name) => {
      const help = `The station's ${name}, by their state after the last pass.`;
      return [name, new Gauge({ name: `station_${name}`, help, labelNames: ['state'], registers })] as const;
    });
    events.on('pass', (report, duration_ms) => {
      passed(report.state);
      passSeconds.observe(duration_ms / 1000);
      if (report.state !== 'stalled') this.lastGood.setToCurrentTime();
      for (const [name, gauge] of gauges)
        for (const state of STATES) gauge.set({ state }, report[name].filter((one) => one.state === state).length);
    });

    const invoked = this.#counter<string>('invocations', 'Live calls that have ended.', 'state', CALL_STATES);
    const callSeconds = histogram('invocation_duration_seconds', 'How long live calls took.');
    events.on('invocation', ({ state, error, started_at, ended_at }, role) => {
      if (!showsHealth(error, role)) return;
      invoked(state);
      callSeconds.observe((Date.parse(ended_at ?? started_at) - Date.parse(started_at)) / 1000);
    });

    const faults = new Counter({ name: 'station_faults_total', help: 'Failures of the station itself.', registers });
    events.on('fault', () => faults.inc());
    events.on('readiness', (fault) => fault && faults.inc());
    events.on('unrecorded', () => invoked('failed'));

    this.#gauge('ready', 'Whether the station itself is fit to serve calls.', () => (ownFaults.current ? 0 : 1));
    this.#gauge('database_bytes', 'The size of the database, less its free pages.', () => station.store.usedBytes());
    this.#gauge('disk_free_bytes', "The room that is left on the home's disk.", () => freeBytes(home.directory));
    this.#gauge('invocations_in_flight', 'Live calls that run or are queued.', () => station.invoker.live);
    this.#gauge('unsent_status_commits', 'Status commits that are not pushed yet.', () => ledger.log.unsentCount());
    this.#gauge('suspended', 'Whether the station is suspended.', () => (ledger.suspension.get() ? 1 : 0));
    this.#gauge('resident_memory_bytes', 'Resident memory of the daemon.', () => process.memoryUsage.rss());
  }

  /** Each series starts at zero, so that its first increase shows as one. */
  #counter<Value extends string>(
    name: string,
    help: string,
    label: string,
    values: readonly Value[],
  ): (value: Value) => void {
    const registers = [this.registry];
    const counter = new Counter({ name: `station_${name}_total`, help, labelNames: [label], registers });
    for (const value of values) counter.labels(value).inc(0);
    return (value) => counter.labels(value).inc();
  }

  #gauge(name: string, help: string, read?: () => number): Gauge {
    // A damaged database must not take the other metrics with it.
    const collect = (): void => read && gauge.set(orUndefined(read) ?? NaN);
    const gauge: Gauge = new Gauge({ name: `station_${name}`, help, collect, registers: [this.registry] });
    return gauge;
  }
}
