// What the commands that act on a station share.
import { userInfo } from 'node:os';
import type { Home } from '../../home/home.js';
import { eventText, type OperationEvent } from '../../owner/context.js';
import type { OperationName, RequestOf, ResultOf } from '../../owner/operations/operations.js';
import { type CommonOptions, define, type StationCommand } from '../command.js';
import { BufferedProgress, progress } from '../output.js';

export interface HomeOptions extends CommonOptions {
  home?: string;
}

export interface ActionOptions extends HomeOptions {
  reason?: string;
}

export function defineOnHome(parent: StationCommand, usage: string, summary: string): StationCommand {
  return define(parent, usage, summary).option(
    '--home <dir>',
    "the station's home (default: $STATION_HOME, or ~/.local/state/stationmaster)",
  );
}

export function defineAction(parent: StationCommand, usage: string, summary: string): StationCommand {
  return defineOnHome(parent, usage, summary).option(
    '--reason <text>',
    'why; recorded with your user name, here and in git',
  );
}

/** Imported on demand, because it loads SQLite. */
export async function homeOf(options: HomeOptions): Promise<Home> {
  return (await import('../../home/home.js')).homeAt(options.home);
}

export function userName(): string {
  try {
    return process.env['SUDO_USER'] || userInfo().username;
  } catch {
    // Containers often run under an id that has no name.
    return `uid ${process.getuid?.()}`;
  }
}

export function showEvent(event: OperationEvent): void {
  progress(eventText(event));
}

/**
 * Sends an operation to the home's owner, becoming the owner if there is none. The first Ctrl-C cancels it cleanly.
 * `lineOf` gives the progress line of an event, if it has one.
 */
export async function ask<Name extends OperationName>(
  options: HomeOptions & { detach?: boolean },
  operation: Name,
  request: RequestOf<Name>,
  lineOf: (event: OperationEvent) => string | undefined = eventText,
): Promise<ResultOf<Name>> {
  const [home, { OwnerClient }] = await Promise.all([homeOf(options), import('../../owner/control/client.js')]);
  const client = new OwnerClient(home, { via: 'cli', name: userName() }, options.detach);
  const interrupt = new AbortController();
  const onSignal = (): void => interrupt.abort();
  process.once('SIGINT', onSignal).once('SIGTERM', onSignal);
  const lines = new BufferedProgress();
  const emit = (event: OperationEvent): void => {
    const line = lineOf(event);
    if (line) lines.add(line);
  };
  try {
    return await client.ask(operation, request, { signal: interrupt.signal, emit });
  } finally {
    lines.flush();
    process.off('SIGINT', onSignal).off('SIGTERM', onSignal);
    // Other clients' calls may be running in this process. They keep it alive, but should not delay this result.
    void client.close();
  }
}
