// `station log`: passes, operator actions and calls.
import { isKnown, requireKnown } from '../../../reconciler/ledger/known.js';
import { Ledger } from '../../../reconciler/ledger/ledger.js';
import type { Event } from '../../../reconciler/ledger/log.js';
import { summarizeAction } from '../../../reconciler/report/summary.js';
import { userMeantBy } from '../../../schemas/callers.js';
import { short } from '../../../schemas/digest.js';
import { placeText, StationError } from '../../../schemas/errors.js';
import { clip, count, plain, plainJson } from '../../../schemas/text.js';
import { type CallEntry, type CallFilter, CallLog } from '../../../station/invoke/call-log.js';
import type { EffectRecord } from '../../../station/invoke/effects.js';
import { type InvocationRecord, type InvocationSummary, Records } from '../../../station/invoke/records.js';
import { serverLog } from '../../../station/invoke/server-logs.js';
import { Registry } from '../../../station/registry/registry.js';
import { type LiveCall, LiveHistory } from '../../../station/workspace/live-history.js';
import { type Home, homeAt, readHome } from '../../home/home.js';
import { liveDiff } from '../../home/live-diff.js';
import { interruptDeadCalls } from '../../owner/dead-calls.js';
import { callFilterOf } from '../call-filter.js';
import { gatingLines } from '../gating-view.js';
import { paint, plainWithTabs, print, shortened, table } from '../output.js';
import { liveDiffLines } from './diff-view.js';
import { ask, type HomeOptions } from './options.js';
import { showReplays } from './replay-view.js';
import { paintState } from './status-view.js';

type LogEntry =
  | Event
  | (CallEntry<InvocationSummary> & {
      kind: 'invocation';
      at: string;
      changed_paths?: number;
      undone?: LiveCall['undone'];
    });

const DETAILS_SHOWN = 20;
const EFFECTS_SHOWN = 200;

const undoneText = ({ by, at }: NonNullable<LiveCall['undone']>): string =>
  `${by} ran \`station undo\` at ${at.slice(0, 19)}Z`;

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
      const { id, command, plugin, generation, caller, environment, error, changed_paths, undone } = entry;
      const headline = `${command} (${plugin} generation ${generation}) by ${caller}${environment ? ` in ${environment}` : ''}, id ${id}`;
      const changes =
        changed_paths && `changed ${count(changed_paths, 'path')}${undone ? `; ${undoneText(undone)}` : ''}`;
      return [
        entry.state,
        headline,
        [...(error ? [`${error.code}: ${error.message}`] : []), ...gatingLines(entry), ...(changes ? [changes] : [])],
      ];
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

function recordLines(record: CallEntry<InvocationRecord>): string[] {
  const {
    effects,
    input,
    output,
    error,
    data,
    tool_gates: _gates,
    approvals: _approvals,
    hooks: _hooks,
    ...fields
  } = record;
  const around = gatingLines(record).map(plain);
  const absent = data && (data === 'collected' ? '(no longer kept)' : '(not kept, as the grant says)');
  const rows = [
    ...Object.entries(fields).map(([name, value]) => [name, String(value ?? '-')]),
    ['input', absent ?? clip(plainJson(input), 1000)],
    error ? ['error', `${error.code}: ${error.message}`] : ['output', absent ?? clip(plainJson(output), 1000)],
  ];
  // A long list is cut short, so the files that were only read come last.
  const isPlainRead = ({ kind, outcome }: EffectRecord): number =>
    Number(outcome === 'done' && ['read', 'list'].includes(kind));
  const ordered =
    effects.length > EFFECTS_SHOWN ? effects.toSorted((a, b) => isPlainRead(a) - isPlainRead(b)) : effects;
  const effectRows = ordered.map(({ kind, target, to, bytes, outcome }) => [
    kind,
    to === undefined ? target : `${target} → ${to}`,
    String(bytes),
    outcome,
  ]);
  return [
    ...table(rows, paintState),
    ...(around.length > 0 ? ['', ...around] : []),
    ...(effects.length > 0
      ? ['', ...shortened(table([['EFFECT', 'TARGET', 'BYTES', 'OUTCOME'], ...effectRows]), EFFECTS_SHOWN)]
      : []),
  ];
}

function changeLines(id: string, { changes, undone }: NonNullable<ReturnType<typeof liveDiff>>): string[] {
  if (changes.length === 0) return [];
  const next = undone ? `${undoneText(undone)}.` : `\`station undo ${id}\` puts them back.`;
  return ['', plain(`The call changed these paths. ${next}`), ...liveDiffLines(changes)];
}

async function showInvocation(home: Home, given: string, options: HomeOptions): Promise<void> {
  const id = readHome(home, (store) => new Records(store).idOf(given));
  // What a call left when the station died is recorded by the next owner.
  if (readHome(home, (store) => new LiveHistory(store).open().some(({ invocation }) => invocation === id)))
    await ask(options, 'allocation_settle', {});
  const [record, diff] = readHome(home, (store) => [new CallLog(store).get(id), liveDiff(store, id)] as const);
  if (!record) throw new StationError('invocation_unknown', `there is no invocation ${id}`);
  print(options, { ...record, ...diff }, () => [...recordLines(record), ...(diff ? changeLines(id, diff) : [])]);
}

function showServerLog(home: Home, plugin: string, options: HomeOptions): void {
  const log = readHome(home, (store) => {
    const found = serverLog(store, plugin).get();
    if (!found) requireKnown(store, plugin);
    return found;
  });
  const lines = log
    ? [`${plugin} failed at ${log.at}:`, ...log.text.trimEnd().split(/\r?\n/)]
    : [`No failure of ${plugin} has left a log.`];
  print(options, { plugin, at: null, text: null, ...log }, () => lines.map(plainWithTabs));
}

function invocationEntry(history: LiveHistory, call: CallEntry<InvocationSummary>): LogEntry {
  const changed_paths = history.countChanges(call.id);
  const changes = changed_paths > 0 && { changed_paths, undone: history.call(call.id)?.undone ?? null };
  return { kind: 'invocation', at: call.started_at, ...call, ...changes };
}

/** An operator's actions are recorded under the name of the machine's user, or of the web page's. */
function latestEvents({ log, uiAccess }: Ledger, { caller, ...filter }: CallFilter, limit: number): Event[] {
  const by =
    caller === undefined ? undefined : [caller.replace(/^cli:/, ''), userMeantBy(uiAccess.get()?.identity, caller)];
  return log.latest(limit, { ...filter, by });
}

/** An unknown plugin is no error here, since a script may wait for its first entry. */
function whyEmpty(home: Home, plugin: string | undefined): string {
  const isMisspelt =
    plugin &&
    readHome(home, (store) => !isKnown(store, plugin) && new Registry(store).generations(plugin, 1).length === 0);
  return `No entry matches.${isMisspelt ? ` The station knows no plugin ${plugin}.` : ''}`;
}

export async function run(
  id: string | undefined,
  options: HomeOptions & CallFilter & { limit: number; stderr?: string; replay?: string },
): Promise<void> {
  const home = homeAt(options.home);
  const { stderr, replay } = options;
  if (replay !== undefined) return showReplays(home, replay, options);
  if (stderr !== undefined) return showServerLog(home, stderr, options);
  await interruptDeadCalls(home);
  if (id !== undefined) return showInvocation(home, id, options);
  const { limit } = options;
  const filter = callFilterOf(options);
  const newestFirst = readHome(home, (store): LogEntry[] => [
    ...(filter.state === undefined ? latestEvents(new Ledger(store), filter, limit) : []),
    ...new CallLog(store).latest(filter, limit).map((call) => invocationEntry(new LiveHistory(store), call)),
  ]);
  const entries = newestFirst
    .reverse()
    .sort((a, b) => a.at.localeCompare(b.at))
    .slice(-limit);
  print(options, { entries }, () => (entries.length > 0 ? logLines(entries) : [plain(whyEmpty(home, filter.plugin))]));
}
