// The commands that only read. They need no owner, so they answer at once whatever else is going on.
import { InvalidArgumentError, type Command } from 'commander';
import { AUTHORITIES } from '../../../reconciler/report/status.js';
import { StationError } from '../../../schemas/errors.js';
import { plain } from '../../../schemas/text.js';
import { print } from '../output.js';
import type { LogEntry } from './log-view.js';
import { defineOnHome, type HomeOptions } from './options.js';
import { environmentTable, headline, pluginTable, reasonLines } from './status-view.js';

function positive(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It must be a whole number above zero.');
  return Number(text);
}

async function status(options: HomeOptions): Promise<void> {
  const [{ homeAt }, { statusOf }] = await Promise.all([import('../../home/home.js'), import('../../home/status.js')]);
  const found = statusOf(homeAt(options.home));
  const sections = (): string[][] => [
    [headline(found), AUTHORITIES[found.authority]],
    pluginTable(found),
    environmentTable(found),
    reasonLines(found, process.stdout),
  ];
  print(options, found, () =>
    sections().flatMap((lines, index) => (index > 0 && lines.length > 0 ? ['', ...lines] : lines)),
  );
}

async function log(id: string | undefined, options: HomeOptions & { limit: number; plugin?: string }): Promise<void> {
  const [{ homeAt, readHome }, { Records }, { Log }, { logLines, recordLines }] = await Promise.all([
    import('../../home/home.js'),
    import('../../../station/invoke/records.js'),
    import('../../../reconciler/ledger/log.js'),
    import('./log-view.js'),
  ]);
  const home = homeAt(options.home);
  if (readHome(home, (store) => new Records(store).anyRunning())) {
    // Only whoever holds the lock may say that a call is dead. If it is taken, the calls are its holder's.
    const lock = (await import('../../owner/lock.js')).tryLockHome(home);
    if (lock) new Records(lock.store).interruptAll();
    lock?.release();
  }
  if (id !== undefined) {
    const record = readHome(home, (store) => new Records(store).get(id));
    if (!record) throw new StationError('invocation_unknown', `there is no invocation ${id}`);
    return print(options, record, () => recordLines(record));
  }
  const { limit, plugin = null } = options;
  const newestFirst = readHome(home, (store): LogEntry[] => [
    ...new Log(store).latest(limit, plugin),
    ...new Records(store)
      .latest(limit, plugin)
      .map((call) => ({ kind: 'invocation' as const, at: call.started_at, ...call })),
  ]);
  const entries = newestFirst
    .reverse()
    .sort((a, b) => a.at.localeCompare(b.at))
    .slice(-limit);
  print(options, { entries }, () =>
    entries.length > 0 ? logLines(entries) : [plain(`Nothing has happened${plugin ? ` to ${plugin}` : ''} yet.`)],
  );
}

export function defineInspectCommands(program: Command): void {
  defineOnHome(program, 'status', 'show what runs, and why anything does not', 'station status').action(status);
  defineOnHome(
    program,
    'log [invocation]',
    'show reconciles and invocations, or one invocation with its effects',
    'station log --plugin notes --limit 20',
  )
    .option('--limit <count>', 'how many of the latest entries to show', positive, 50)
    .option('--plugin <id>', 'only entries about this plugin')
    .action(log);
}
