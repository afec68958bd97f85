// The status branch's front page. Whatever a user or plugin wrote goes in a code span, where it stays text.
import { callerNames } from '../../schemas/callers.js';
import { short } from '../../schemas/digest.js';
import { placeText, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { codeSpan, count } from '../../schemas/text.js';
import { evidenceLines } from './evidence.js';
import { reportPath } from './layout.js';
import { shownState } from './readiness.js';
import { roleLines } from './roles.js';
import { AUTHORITIES, type EnvironmentStatus, type PluginStatus, type Status } from './status.js';

const MARKS = {
  ready: '✅',
  partial: '⚠️',
  stalled: '🛑',
  waiting: '⏳',
  rejected: '❌',
  degraded: '⚠️',
  revoked: '⛔',
  blocked: '⛔',
};
const CHECKS_SHOWN = 10;

/** The first rows that fit, and a line that counts the rest. */
function capped<Row>(rows: Row[], limit: number, show: (row: Row) => string[]): string[] {
  const rest = rows.length > limit ? ['', `…and ${rows.length - limit} more in [status.json](status.json).`] : [];
  return [...rows.slice(0, limit).flatMap(show), ...rest];
}

function problemLines(found: Problem): string[] {
  const place = placeText(found);
  return [
    `- **${found.code}**${place && ` at ${codeSpan(place)}`}: ${codeSpan(found.message)}`,
    `  - Next: ${codeSpan(found.hint)}`,
  ];
}

function sectionOf(
  { id, state, problem }: Pick<PluginStatus, 'id' | 'problem'> & { state: keyof typeof MARKS },
  text: string,
): string[] {
  return [
    '',
    `### ${MARKS[state]} ${codeSpan(id)} is ${state}`,
    '',
    text,
    ...(problem ? ['', ...problemLines(problem)] : []),
  ];
}

function conditionLines({ id, state, version, problem, checks, commands }: PluginStatus): string[] {
  const meanwhile = version && commands.length > 0 ? `Version ${codeSpan(version)} keeps serving.` : 'Nothing serves.';
  const checkLines = capped(checks, CHECKS_SHOWN, (check) => [
    `- ${codeSpan(check.verifier)} check ${codeSpan(check.id)}: ${check.verdict}`,
    ...evidenceLines(check).map((line) => `  - ${codeSpan(line)}`),
  ]);
  return [...sectionOf({ id, state, problem }, meanwhile), ...checkLines];
}

function row({ id, state, version, sha256, generation, commit, granted }: PluginStatus): string[] {
  const name = state === 'revoked' && !version ? codeSpan(id) : `[${codeSpan(id)}](${reportPath(id)})`;
  const serving = [
    version && codeSpan(version),
    generation,
    sha256 && codeSpan(short(sha256)),
    commit && short(commit),
  ];
  return [
    `| ${[name, `${MARKS[state]} ${state}`, ...serving.map((cell) => cell ?? '–'), granted.join(', ') || 'nothing'].join(' | ')} |`,
  ];
}

function environmentLines({ id, state, plugins, callers, blocked_by, problem }: EnvironmentStatus): string[] {
  const selection = plugins ? `It selects ${plugins.map(codeSpan).join(', ') || 'nothing'}.` : 'It does not serve.';
  const admitted = callerNames(callers).map(codeSpan).join(', ');
  const sentences = [
    selection,
    admitted && `It admits ${admitted}.`,
    blocked_by && `It blocks every call, since its tool gate ${blocked_by.map(codeSpan).join(', ')} is revoked.`,
  ];
  return sectionOf({ id, state: shownState({ state, blocked_by }), problem }, sentences.filter(Boolean).join(' '));
}

export function readme(status: Status): string {
  const { station, state, commit, authority, suspended, problems, plugins, environments } = status;
  const others = plugins.filter((plugin) => plugin.state !== 'ready');
  const ready = plugins.filter((plugin) => plugin.state === 'ready');
  const lines = [
    `# ${MARKS[state]} ${codeSpan(station)} is ${state}`,
    '',
    `Config commit: ${commit ?? 'none yet'}. ${ready.length} of ${count(plugins.length, 'plugin')} ready.`,
  ];
  if (suspended)
    lines.push(
      '',
      `⏸️ Suspended by ${codeSpan(suspended.by)}${suspended.why ? `: ${codeSpan(suspended.why)}` : ''}. Only narrowing is applied.`,
    );
  if (problems.length > 0) {
    lines.push(
      '',
      '## Why this commit cannot be used',
      '',
      'What served before keeps serving.',
      '',
      ...capped(problems, LIMITS.readme_rows, problemLines),
    );
  }
  if (others.length > 0) lines.push('', '## Not ready', ...capped(others, LIMITS.readme_rows, conditionLines));
  if (plugins.length > 0) {
    const header = [
      '| Plugin | State | Serving | Generation | Digest | Since commit | Granted |',
      '|---|---|---|---|---|---|---|',
    ];
    lines.push('', '## Plugins', '', ...header, ...capped([...others, ...ready], LIMITS.readme_rows, row));
  }
  if (environments.length > 0)
    lines.push('', '## Environments', ...capped(environments, LIMITS.readme_rows, environmentLines));
  const roles = roleLines(status, codeSpan).map((line) => `- ${line}`);
  if (roles.length > 0) lines.push('', '## The web page', '', ...roles);
  lines.push(
    '',
    '---',
    '',
    AUTHORITIES[authority],
    'The station writes this branch and never reads it as input. [status.json](status.json) has these facts as data,',
    'and each plugin links to its latest plan, reports and snapshots.',
  );
  return `${lines.join('\n')}\n`;
}
