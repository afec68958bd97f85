// `station log`: passes, operator actions and calls.
import { type Event, Log } from '../../../reconciler/ledger/log.js';
import { summarizeAction } from '../../../reconciler/report/summary.js';
import { short } from '../../../schemas/digest.js';
import { placeText, StationError } from '../../../schemas/errors.js';
import { clip, plain, plainJson } from '../../../schemas/text.js';
import { type InvocationRecord, type InvocationSummary, Records } from '../../../station/invoke/records.js';
import { serverLog } from '../../../station/invoke/server-logs.js';
import { LiveHistory } from '../../../station/workspace/live-history.js';
import { homeAt, readHome } from '../../home/home.js';
import { liveDiff } from '../../home/live-diff.js';
import { paint, plainWithTabs, table, print } from '../output.js';
import { liveDiffLines } from './diff-view.js';
import { ask, type HomeOptions } from './options.js';
import { paintState } from './status-view.js';

type LogEntry = Event | (InvocationSummary & { kind: 'invocation'; at: string });

const DETAILS_SHOWN = 20;

/** The rest of an entry's first line, then the lines under it. */
function describeEntry(entry: LogEntry): [state: string, headline: string, details: string[]] {
  switch (entry.kind) {
    case 'operator':
      return ['', summarizeAction(entry), []];
    case 'reconcile': {
      const problems = entry.problems.map((found) =>
        [found.code, placeText(found), found.message].filter(Boolean).join(': '),
      );
      const changes = entry.changes.map(({ summary }) => summary);
      return [entry.state, entry.commit ? `at ${short(entry.commit)}` : '', [...problems, ...changes]];
    }
    case 'invocation': {
      const { id, command, plugin, generation, caller, error } = entry;
      const headline = `${command} (${plugin} generation ${generation}) by ${caller}, id ${id}`;
      return [entry.state, headline, error ? [`${error.code}: ${error.message}`] : []];
    }
  }
}

function logLines(entries: LogEntry[]): string[] {
  return entries.flatMap((entry) => {
    const [state, headline, details] = describeEntry(entry);
    const hidden = details.length - DETAILS_SHOWN;
    const shown = hidden > 0 ? [...details.slice(0, DETAILS_SHOWN), `and ${hidden} more`] : details;
    const time = paint('dim', `${entry.at.slice(0, 19)}Z`);
    const first = [time, entry.kind.padEnd(10), paintState(state), plain(headline)];
    return [first.filter(Boolean).join('  '), ...shown.map((line) => `    ${plain(line)}`)];
  });
}

function recordLines({ effects, input, output, error, ...fields }: InvocationRecord): string[] {
  const rows = [
    ...Object.entries(fields).map(([name, value]) => [name, String(value ?? '-')]),
    ['input', clip(plainJson(input), 1000)],
    error ? ['error', `${error.code}: ${error.message}`] : ['output', clip(plainJson(output), 1000)],
  ];
  const effectRows = effects.map(({ kind, target, to, bytes, outcome }) => [
    kind,
    to === undefined ? target : `${target} → ${to}`,
    String(bytes),
    outcome,
  ]);
  return [
    ...table(rows, paintState),
    ...(effects.length > 0 ? ['', ...table([['EFFECT', 'TARGET', 'BYTES', 'OUTCOME'], ...effectRows])] : []),
  ];
}

function changeLines(id: string, { changes, undone }: NonNullable<ReturnType<typeof liveDiff>>): string[] {
  if (changes.length === 0) return [];
  const next = undone
    ? `${undone.by} ran \`station undo\` at ${undone.at.slice(0, 19)}Z.`
    : `\`station undo ${id}\` puts them back.`;
  return ['', plain(`The call changed these paths. ${next}`), ...liveDiffLines(changes)];
}

export async function run(
  id: string | undefined,
  options: HomeOptions & { limit: number; plugin?: string; stderr?: string },
): Promise<void> {
  const home = homeAt(options.home);
  const { stderr } = options;
  if (stderr !== undefined) {
    const log = readHome(home, (store) => serverLog(store, stderr).get());
    const lines = log
      ? [`${stderr} failed at ${log.at}:`, ...log.text.trimEnd().split(/\r?\n/)]
      : [`No failure of ${stderr} has left a log.`];
    return print(options, { plugin: stderr, at: null, text: null, ...log }, () => lines.map(plainWithTabs));
  }
  if (readHome(home, (store) => new Records(store).anyRunning())) {
    // Only the lock holder may mark calls as interrupted. If another process has the lock, its calls are still alive.
    const lock = (await import('../../owner/lock.js')).tryLockHome(home);
    if (lock) new Records(lock.store).interruptAll();
    lock?.release();
  }
  if (id !== undefined) {
    // What a call left when the station died is recorded by the next owner.
    const interrupted = readHome(home, (store) =>
      new LiveHistory(store).open().some(({ invocation }) => invocation === id),
    );
    if (interrupted) await ask(options, 'allocation_settle', {});
    const [record, diff] = readHome(home, (store) => [new Records(store).get(id), liveDiff(store, id)] as const);
    if (!record) throw new StationError('invocation_unknown', `there is no invocation ${id}`);
    return print(options, { ...record, ...diff }, () => [
      ...recordLines(record),
      ...(diff ? changeLines(id, diff) : []),
    ]);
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
