// What happened, for a terminal.
import type { Event } from '../../../reconciler/ledger/log.js';
import { summarizeAction } from '../../../reconciler/report/summary.js';
import { short } from '../../../schemas/digest.js';
import { placeText } from '../../../schemas/errors.js';
import { clip, plain, plainJson } from '../../../schemas/text.js';
import type { InvocationRecord, InvocationSummary } from '../../../station/invoke/records.js';
import { paint, table } from '../output.js';
import { paintState } from './status-view.js';

export type LogEntry = Event | (InvocationSummary & { kind: 'invocation'; at: string });

const DETAILS_SHOWN = 20;

/** The rest of an entry's first line, then the lines under it. */
function tell(entry: LogEntry): [state: string, headline: string, details: string[]] {
  switch (entry.kind) {
    case 'operator':
      return ['', summarizeAction(entry), []];
    case 'reconcile': {
      const problems = entry.problems.map((found) =>
        [found.code, placeText(found), found.message].filter(Boolean).join(': '),
      );
      return [
        entry.state,
        entry.commit ? `at ${short(entry.commit)}` : '',
        [...problems, ...entry.changes.map(({ summary }) => summary)],
      ];
    }
    case 'invocation': {
      const { id, command, plugin, generation, caller, error } = entry;
      return [
        entry.state,
        `${command} (${plugin} generation ${generation}) by ${caller}, id ${id}`,
        error ? [`${error.code}: ${error.message}`] : [],
      ];
    }
  }
}

export function logLines(entries: LogEntry[]): string[] {
  return entries.flatMap((entry) => {
    const [state, headline, details] = tell(entry);
    const shown =
      details.length > DETAILS_SHOWN
        ? [...details.slice(0, DETAILS_SHOWN), `and ${details.length - DETAILS_SHOWN} more`]
        : details;
    const first = [
      paint('dim', `${entry.at.slice(0, 19)}Z`),
      entry.kind.padEnd(10),
      paintState(state),
      plain(headline),
    ];
    return [first.filter(Boolean).join('  '), ...shown.map((line) => `    ${plain(line)}`)];
  });
}

export function recordLines({ effects, input, output, error, ...fields }: InvocationRecord): string[] {
  const rows = [
    ...Object.entries(fields).map(([name, value]) => [name, String(value ?? '-')]),
    ['input', clip(plainJson(input), 1000)],
    error ? ['error', `${error.code}: ${error.message}`] : ['output', clip(plainJson(output), 1000)],
  ];
  const effectRows = effects.map(({ kind, target, bytes, outcome }) => [kind, target, String(bytes), outcome]);
  return [
    ...table(rows, paintState),
    ...(effects.length > 0 ? ['', ...table([['EFFECT', 'TARGET', 'BYTES', 'OUTCOME'], ...effectRows])] : []),
  ];
}
