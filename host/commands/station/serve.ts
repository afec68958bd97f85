import { InvalidArgumentError, Option } from 'commander';
import { LIMITS } from '../../../schemas/limits.js';
import { isSecure } from '../../../schemas/remote.js';
import type { ServeOptions } from '../../serve/daemon/serve.js';
import type { Address } from '../../serve/http.js';
import type { StationCommand } from '../command.js';
import { printPlain, progress } from '../output.js';
import { ask, defineOnHome, type HomeOptions, showEvent, homeOf, userName } from './options.js';

const LOOPBACK = '127.0.0.1';
export const DEFAULT_LISTEN = `${LOOPBACK}:7436`;

function address(text: string): Address {
  const [, v6, host, port] = /^(?:(?:\[(.+)\]|([^:]*)):)?(\d+)$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) throw new InvalidArgumentError('Give PORT or HOST:PORT.');
  return { host: v6 || host || LOOPBACK, port: Number(port) };
}

export function baseUrl(text: string): string {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash)
    throw new InvalidArgumentError('Give a plain HTTP(S) address, such as https://station.example.com.');
  return url.href.replace(/\/+$/, '');
}

function secureUrl(text: string): string {
  const url = baseUrl(text);
  if (!isSecure(new URL(url)))
    throw new InvalidArgumentError("Users' tokens go there, so it must be https://, or on loopback.");
  return url;
}

function seconds(text: string): number {
  if (!/^\d{1,5}(\.\d+)?$/.test(text)) throw new InvalidArgumentError('Give a number of seconds below 100000.');
  return Number(text);
}

export function defineServeCommands(program: StationCommand): void {
  defineOnHome(
    program,
    'serve',
    'keep reconciling: poll, take webhooks, probe health, and serve the web page and metrics',
  )
    .examples(
      'station serve',
      "station serve --schedule '*/5 * * * *' --webhook-secret-file /etc/station/webhook-secret",
    )
    .option('--schedule <cron>', 'when to poll, in UTC; a sixth field in front gives seconds', '*/30 * * * * *')
    .addOption(
      new Option('--listen <address>', 'where to serve /ui, /webhook, /mcp, /metrics, /healthz and /readyz')
        .argParser(address)
        .default(address(DEFAULT_LISTEN), DEFAULT_LISTEN),
    )
    .addOption(
      new Option('--url <address>', 'where users reach the daemon (default: where it listens)')
        .env('STATION_URL')
        .argParser(secureUrl),
    )
    .option('--webhook-secret-file <path>', 'the secret of push webhooks (default: $STATION_WEBHOOK_SECRET)')
    .option('--notify-url-file <path>', 'the address to notify when the outcome changes (default: $STATION_NOTIFY_URL)')
    .option('--drain-timeout <seconds>', 'how long running calls get to finish at shutdown', seconds, 30)
    .action(async (options: HomeOptions & ServeOptions) => {
      const [home, { serve }] = await Promise.all([homeOf(options), import('../../serve/daemon/serve.js')]);
      await serve(home, options, process.stdout, showEvent);
      // A hung request to a remote must not keep the process alive.
      setTimeout(() => process.exit(), LIMITS.shutdown_grace_ms).unref();
    });

  defineOnHome(program, 'ui', "print a one-time link to the daemon's web page")
    .examples('station ui')
    .action(async (options: HomeOptions) => {
      const link = await ask(options, 'ui_link', {});
      progress(
        `This link works once, within ${LIMITS.sign_in_ms / 60_000} minutes. Whoever opens it acts as ${userName()}.`,
      );
      printPlain(options, link, link.url);
    });
}
