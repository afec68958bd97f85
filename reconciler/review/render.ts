// Renders a plan as text or Markdown, from the same rows. Only a row's mark is trusted, and the rest is escaped.
import { short } from '../../schemas/digest.js';
import { placeText, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { codeSpan, count, plain } from '../../schemas/text.js';
import { evidenceLines } from '../report/evidence.js';
import type { Finding } from './authority.js';
import type { PluginChange, Review } from './review.js';
import type { GateResult } from './verify-prediction.js';

export type Format = 'text' | 'markdown';

interface Row {
  mark: string;
  subject: string;
  text: string;
  details?: string[];
}

export interface Page {
  /** Written by Stationmaster, so it needs no escaping. */
  title: string;
  /** What the title is about, such as the name of the base. */
  object?: string;
  sections: Record<string, Row[]>;
}

const LOUD = /^(gains|weaker|degraded|rejected|revoked|blocked|unmet|unprobed|self-judged|failed|undecided|error)$/;

/** A run of blanks that wraps a terminal's line would make the text after it look like a line of its own. */
function unpadded(text: string): string {
  return text.replace(/[\p{Zs}\u2800\u3164\uffa0]{3,}/gu, (run) => `[${run.length} spaces]`);
}

function bounded(text: string): string {
  const over = text.length - LIMITS.review_tool_chars;
  return over > 0 ? `${text.slice(0, LIMITS.review_tool_chars)}… (${count(over, 'more character')} in --json)` : text;
}

const rowOf = (mark: string, subject: string, text: string): Row => ({ mark, subject, text });
const findingRow = ({ effect, subject, text }: Finding): Row => rowOf(effect, subject, text);

function pluginRow({ plugin, mark, before, after, pinned_in, fields, undescribed }: PluginChange): Row {
  const pins = [before, after].flatMap((side) => (side ? [`${side.version} (${short(side.sha256)})`] : []));
  const text = `${before ? '' : 'new, '}${[...new Set(pins)].join(' → ')}${pinned_in ? `, as in ${short(pinned_in)}` : ''}`;
  const relabelled = before && before.version === after?.version && before.sha256 !== after.sha256;
  const details = [...fields.map((field) => field.text), ...undescribed].map(bounded);
  return {
    mark,
    subject: plugin,
    text,
    details: relabelled ? ['other bytes under the same version', ...details] : details,
  };
}

function packageRows({ plugin, packages }: PluginChange): Row[] {
  if (!packages) return [];
  if ('code' in packages) return [rowOf('unknown', plugin, `an archive could not be read: ${packages.message}`)];
  return Object.entries({ changes: packages.changed, adds: packages.added, drops: packages.removed })
    .filter(([, names]) => names.length > 0)
    .map(([mark, names]) => rowOf(mark, plugin, bounded(names.join(', '))));
}

function problemRow(found: Problem): Row {
  const details = [`hint: ${found.hint}`];
  return { mark: 'error', subject: placeText(found) || 'config', text: `${found.code}: ${found.message}`, details };
}

export function problemsPage(title: string, problems: Problem[]): Page {
  return { title, sections: { Problems: problems.map(problemRow) } };
}

export function planPage(review: Review): Page {
  const { base, changed, authority, judges, plugins, together, consequences, stray_pins } = review;
  const object = base.commit ? `${base.name} (${short(base.commit)})` : base.name;

  if (!changed) return { title: 'No changes against', object: [object, ...base.notes].join('; '), sections: {} };
  const whole = rowOf('together', together.join(', '), 'as one commit, these land whole or not at all');
  return {
    title: 'Plan against',
    object,
    sections: {
      Authority: authority.length > 0 ? authority.map(findingRow) : [rowOf('unchanged', '', '')],
      Judges: judges.map(findingRow),
      Plugins: plugins.map(pluginRow),
      Consequences: [
        ...stray_pins.map(problemRow),
        ...consequences.map(({ outcome, plugin, text }) => rowOf(outcome.replace('_', '-'), plugin, text)),
        ...(together.length > 0 ? [whole] : []),
      ],
      Notes: base.notes.map((text) => rowOf('note', 'base', text)),
      Packages: plugins.flatMap(packageRows),
      // Last, so that where a forge cuts a long comment short, a plugin's words cannot have pushed out anything else.
      'Tool descriptions': plugins.flatMap(({ plugin, mark, tools }) =>
        tools.map(({ text }) => rowOf(mark, plugin, bounded(text))),
      ),
    },
  };
}

export function verdictPage(summary: string, results: GateResult[]): Page {
  const rows = results.map(({ plugin, verdict, text, problem, checks }) => ({
    mark: verdict,
    subject: plugin,
    text,
    details: [
      ...checks.flatMap((check) => {
        const name = `${check.verifier}/${check.id} ${check.verdict}`;
        const evidence = evidenceLines(check);
        return evidence.length > 0 ? evidence.map((line) => `${name}: ${line.replace(/: +/, ': ')}`) : [name];
      }),
      ...(problem ? [placeText(problem), `hint: ${problem.hint}`].filter(Boolean) : []),
    ],
  }));
  return { title: summary, sections: { Gate: rows } };
}

function textRows(rows: Row[]): string[] {
  const width = rows.reduce((most, { mark }) => Math.max(most, mark.length), 0);
  return rows.flatMap(({ mark, subject, text, details = [] }) => [
    `  ${mark.padEnd(width)}  ${plain(unpadded([subject, text].filter(Boolean).join(': ')))}`.trimEnd(),
    ...details.map((detail) => `  ${' '.repeat(width)}    ${plain(unpadded(detail))}`),
  ]);
}

function markdownRows(rows: Row[]): string[] {
  return rows.flatMap(({ mark, subject, text, details = [] }) => [
    `- ${[LOUD.test(mark) ? `**${mark}**` : mark, ...[subject, text].filter(Boolean).map(unpadded).map(codeSpan)].join(' ')}`,
    ...details.map((detail) => `  - ${codeSpan(unpadded(detail))}`),
  ]);
}

export function render({ title, object, sections }: Page, format: Format): string[] {
  const filled = Object.entries(sections).filter(([, rows]) => rows.length > 0);
  if (format === 'text')
    return [
      object ? `${title} ${plain(object)}` : title,
      ...filled.flatMap(([name, rows]) => ['', name, ...textRows(rows)]),
    ];
  return [
    `${filled.length > 0 ? '## ' : ''}${title}${object ? ` ${codeSpan(object)}` : ''}`,
    ...filled.flatMap(([name, rows]) => ['', `### ${name}`, '', ...markdownRows(rows)]),
  ];
}
