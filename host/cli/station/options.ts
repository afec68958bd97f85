// What the commands that act on a station share.
import { userInfo } from 'node:os';
import type { Command } from 'commander';
import type { Watch } from '../../../reconciler/gate/gate.js';
import type { Signature } from '../../../reconciler/ledger/decision.js';
import type { Operations } from '../../control/operations.js';
import { define, type CommonOptions } from '../command.js';
import { progress } from '../output.js';

export interface HomeOptions extends CommonOptions {
  home?: string;
}

export interface LeverOptions extends HomeOptions {
  reason?: string;
}

export function defineOnHome(parent: Command, usage: string, summary: string, ...examples: string[]): Command {
  return define(parent, usage, summary, ...examples).option(
    '--home <dir>',
    "the station's home (default: $STATION_HOME, or ~/.local/state/stationmaster)",
  );
}

export function defineLever(parent: Command, usage: string, summary: string, ...examples: string[]): Command {
  return defineOnHome(parent, usage, summary, ...examples).option(
    '--reason <text>',
    'why; recorded with your user name, here and in git',
  );
}

export function userName(): string {
  try {
    return process.env['SUDO_USER'] || userInfo().username;
  } catch {
    // Containers often run under an id that has no name.
    return `uid ${process.getuid?.()}`;
  }
}

export function signatureOf({ reason }: LeverOptions): Signature {
  return { by: userName(), why: reason ?? null };
}

/** Has the home's owner do `work`. The first Ctrl-C cancels it in good order. */
export async function withOwner<Result>(
  options: HomeOptions,
  work: (operations: Operations, watch: Watch) => Promise<Result>,
): Promise<Result> {
  const [{ homeAt, requireDatabase }, { claimHome }, { Owner }, { operationsOf }] = await Promise.all([
    import('../../home.js'),
    import('../../claim.js'),
    import('../../owner.js'),
    import('../../control/operations.js'),
  ]);
  const home = homeAt(options.home);
  requireDatabase(home);
  const owner = new Owner(home, await claimHome(home, progress));
  const interrupt = new AbortController();
  const onSignal = (): void => interrupt.abort();
  process.once('SIGINT', onSignal).once('SIGTERM', onSignal);
  try {
    return await work(operationsOf(owner), { signal: interrupt.signal, progress });
  } finally {
    process.off('SIGINT', onSignal).off('SIGTERM', onSignal);
    await owner.close();
  }
}
