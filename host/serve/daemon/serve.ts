// `station serve`: owns a home until a signal stops it.
import { resolve } from 'node:path';
import type { Writable } from 'node:stream';
import { AUTHORITY_VARIABLES } from '../../../adapters/certificates.js';
import { readOptionalSecret } from '../../../adapters/secret.js';
import { HealthWatch } from '../../../reconciler/health/watch.js';
import { outlasts } from '../../../schemas/abort.js';
import { LIMITS } from '../../../schemas/limits.js';
import { type Home, requireDatabase } from '../../home/home.js';
import { type Emit, eventText } from '../../owner/context.js';
import { OwnerServer } from '../../owner/control/owner-server.js';
import { lockHome } from '../../owner/lock.js';
import type { Owner } from '../../owner/owner.js';
import { type Address, listen } from '../http.js';
import type { UiServer } from '../ui/server.js';
import type { serveCallers } from './callers.js';
import { Collector } from './collector.js';
import { drain } from './drain.js';
import { logEvents, openLog } from './log.js';
import { Loop } from './loop.js';
import { releaseMemoryAfterPasses } from './memory.js';
import { Metrics } from './metrics.js';
import { Notifier, passNotification, readinessNotification, readNotifyUrl } from './notify.js';
import { routesOf } from './routes.js';
import { scheduled } from './schedule.js';

export interface ServeOptions {
  schedule: string;
  listen: Address;
  /** Where users reach the daemon. Default: where it listens. */
  url?: string;
  /** In seconds. */
  drainTimeout: number;
  webhookSecretFile?: string;
  notifyUrlFile?: string;
}

function nextSignal(...more: NodeJS.Signals[]): Promise<NodeJS.Signals> {
  return new Promise((settle) => ['SIGTERM', 'SIGINT', ...more].forEach((signal) => process.on(signal, settle)));
}

/** Neither git nor a thread can start in a folder that has been deleted, so the daemon does not stay in the one where it began. */
function leaveStartFolder(): void {
  for (const name of AUTHORITY_VARIABLES) if (process.env[name]) process.env[name] = resolve(process.env[name]);
  process.chdir('/');
}

/** Runs health probes on the serving plugins. Returns a function that stops them. */
function watchHealth({ station, ledger, events }: Owner): () => Promise<void> {
  const failed = (error: unknown): void => void events.emit('fault', error);
  const health = new HealthWatch(station, ledger, { changed: () => events.emit('state_changed'), failed });
  const sync = (): void => health.sync();
  const watch = (plugin: string): void => health.watch(plugin);
  events.on('pass', sync).on('state_changed', sync).on('probation', watch);
  sync();
  return () => {
    events.off('pass', sync).off('state_changed', sync).off('probation', watch);
    return health.stop();
  };
}

export async function serve(home: Home, options: ServeOptions, output: Writable, emit: Emit): Promise<void> {
  const { schedule } = options;
  const secretFiles = [options.webhookSecretFile, options.notifyUrlFile].map((file) => file && resolve(file));
  const webhookSecret = { file: secretFiles[0], env: 'STATION_WEBHOOK_SECRET' };
  const notifyUrl = { file: secretFiles[1], env: 'STATION_NOTIFY_URL' };
  leaveStartFolder();
  // Fail at startup on a wrong setting, not when it is first used.
  const [secret] = await Promise.all([readOptionalSecret(webhookSecret, 'secret_unusable'), readNotifyUrl(notifyUrl)]);
  const runPolls = scheduled(schedule, () => poll());
  requireDatabase(home);

  const ownerServer = await OwnerServer.begin(home, await lockHome(home, emit), true);
  const { owner } = ownerServer;
  const { events, following } = owner;
  owner.reserve.spendOnSync(() => owner.station.secretFiles.add(secretFiles));
  const log = openLog(following.name, output);
  const metrics = new Metrics(owner);
  const loop = new Loop(owner, (event) => log.info({ step: eventText(event) }, 'progress'));
  const notifier = new Notifier(notifyUrl, (result, why) => {
    metrics.notified(result);
    if (why) log.warn({ why }, 'notification dropped');
  });
  const collector = new Collector(owner, (removed) => log.info({ removed }, 'collected'));
  async function poll(): Promise<void> {
    const result = await loop.poll();
    metrics.polled(result);
    if (result === 'idle' && loop.good) metrics.lastGood.setToCurrentTime();
  }

  const routes = routesOf(ownerServer, loop, metrics, log, webhookSecret);
  // The SDK is large, so a daemon that serves no MCP client does without it.
  let served: Promise<ReturnType<typeof serveCallers>> | undefined;
  const callers = (): NonNullable<typeof served> =>
    (served ??= import('./callers.js').then((loaded) => loaded.serveCallers(ownerServer, url(), log)));
  let page: Promise<UiServer> | undefined;
  const ui = (): Promise<UiServer> =>
    (page ??= import('../ui/server.js').then((loaded) => new loaded.UiServer(ownerServer, url())));
  const url = (): string => options.url ?? listener.url.replace(/\/\/(0\.0\.0\.0|\[::\]):/, '//127.0.0.1:');
  const listener = await listen(options.listen, routes, { callers, ui }, (error) => events.emit('fault', error)).catch(
    async (error: unknown) => {
      await ownerServer.close();
      throw error;
    },
  );
  owner.uiLink = async (asker) => (await ui()).link(asker);
  // A terminal that closes sends SIGHUP twice, so that one does not cut the drain short.
  const stopped = nextSignal('SIGHUP');
  log.info({ address: listener.url, pid: process.pid, schedule, webhooks: secret !== undefined }, 'listening');

  logEvents(owner, log);
  events.on('pass', (report) => report.changed && notifier.notify(passNotification(report)));
  events.on('readiness', (fault) => notifier.notify(readinessNotification(following.name, fault)));
  if (owner.faults.current) events.emit('readiness', owner.faults.current);
  events.on('state_changed', () => loop.ask());
  events.on('invocation', ({ error }) => error?.code === 'artifact_damaged' && loop.ask());
  const stopProbing = watchHealth(owner);
  releaseMemoryAfterPasses(owner);
  const tend = (): void => {
    owner.faults.check();
    void collector.collectIfDue();
  };
  // Polls may be hours apart.
  const tending = setInterval(tend, LIMITS.upkeep_ms);
  loop.ask();
  const stopPolling = new AbortController();
  const polls = runPolls(stopPolling.signal);

  log.info({ signal: await stopped, calls: owner.station.invoker.live }, 'draining');
  stopPolling.abort();
  clearInterval(tending);
  const collected = collector.stop();
  loop.stop();
  const retired = (await served)?.retire();
  await Promise.all([polls, collected, stopProbing(), drain(ownerServer, options.drainTimeout * 1000, nextSignal())]);
  await outlasts(Promise.all([notifier.settled(), retired]), LIMITS.shutdown_grace_ms);
  if (notifier.queued > 0) log.warn({ why: 'the daemon stops', count: notifier.queued }, 'notification dropped');
  listener.close();
  void (await page)?.close();
  log.info('stopped');
}
