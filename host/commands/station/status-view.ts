// A station's status, for a terminal.
import { evidenceLines } from '../../../reconciler/report/evidence.js';
import { isFetchProblem, notReady, readyCount, shownState } from '../../../reconciler/report/readiness.js';
import type { EnvironmentStatus, PluginStatus, Status } from '../../../reconciler/report/status.js';
import { callerNames } from '../../../schemas/callers.js';
import { short } from '../../../schemas/digest.js';
import { clip, count, plain } from '../../../schemas/text.js';
import type { HomeStatus } from '../../home/status.js';
import { paint, problemLines, table } from '../output.js';

const CHECKS_SHOWN = 10;

const COLOURS = new Map<string, 'green' | 'yellow' | 'red'>([
  ...['ready', 'succeeded'].map((state) => [state, 'green'] as const),
  ...['partial', 'waiting', 'degraded', 'running', 'cancelled'].map((state) => [state, 'yellow'] as const),
  ...['stalled', 'rejected', 'revoked', 'failed', 'interrupted', 'blocked'].map((state) => [state, 'red'] as const),
]);

/** Colours a word that is a state, and leaves any other alone. */
export function paintState(word: string): string {
  const colour = COLOURS.get(word);
  return colour ? paint(colour, word) : word;
}

export function headline(status: HomeStatus): string {
  const { station, state, commit, trusted_commit, suspended, plugins, environments } = status;
  const name = paint('bold', station);
  const suspension = suspended ? plain(`; suspended by ${suspended.by}`) : '';
  if (status.fault) return `${name} is ${paintState(state)}, and its calls fail${suspension}`;
  if (state === 'stalled') {
    const serving = plugins.filter(({ commands }) => commands.length > 0).length;
    const from = trusted_commit && trusted_commit !== commit ? ` from ${short(trusted_commit)}` : '';
    const still = `${count(serving, 'plugin')} still ${serving === 1 ? 'serves' : 'serve'}${from}`;
    const cause = status.problems.some(isFetchProblem) ? 'fetch its config' : commit && `apply ${short(commit)}`;
    return `${name} is ${paintState(state)}${cause ? ` and cannot ${cause}` : ''}; ${still}${suspension}`;
  }
  const tally = (items: (PluginStatus | EnvironmentStatus)[], noun: string): string =>
    `${readyCount(items)} of ${count(items.length, noun)}`;
  const more = readyCount(environments) < environments.length ? ` and ${tally(environments, 'environment')}` : '';
  return `${name} is ${paintState(state)}${commit ? ` at ${short(commit)}` : ''}: ${tally(plugins, 'plugin')}${more} ready${suspension}`;
}

export function pluginTable({ plugins }: Status): string[] {
  if (plugins.length === 0) return [];
  const rows = plugins.map(({ id, state, version, generation, sha256, granted }) => [
    id,
    state,
    version ?? '-',
    String(generation ?? '-'),
    sha256 ? short(sha256) : '-',
    granted.join(', ') || '-',
  ]);
  return table([['PLUGIN', 'STATE', 'SERVING', 'GENERATION', 'DIGEST', 'GRANTED'], ...rows], paintState);
}

export function environmentTable({ environments }: Status): string[] {
  const hasUsers = environments.some(({ callers }) => callers);
  const rows = environments.map(({ id, plugins, callers, ...stated }) => [
    id,
    shownState(stated),
    plugins?.join(', ') ?? '-',
    ...(hasUsers ? [clip(callerNames(callers).join(', '), 200) || '-'] : []),
  ]);
  const header = ['ENVIRONMENT', 'STATE', 'PLUGINS', ...(hasUsers ? ['ADMITS'] : [])];
  return rows.length > 0 ? table([header, ...rows], paintState) : [];
}

function checkLines({ checks }: PluginStatus): string[] {
  const shown = checks
    .slice(0, CHECKS_SHOWN)
    .flatMap((check) => [
      `  ${check.verifier} / ${check.id}: ${check.verdict}`,
      ...evidenceLines(check).map((line) => `    ${line}`),
    ]);
  const rest = checks.length > CHECKS_SHOWN ? [`  and ${checks.length - CHECKS_SHOWN} more checks; see --json`] : [];
  return [...shown, ...rest].map(plain);
}

export function noticeLines({ notice }: HomeStatus): string[] {
  return notice ? [`${paint('yellow', 'note')}: ${notice.message}`, `  ${notice.hint}`] : [];
}

/** Why the station, and each plugin, is not ready. */
export function reasonLines(status: Status, stream: NodeJS.WriteStream): string[] {
  return [
    ...status.problems.flatMap((found) => problemLines(found, stream)),
    ...notReady(status).flatMap((one) => {
      if (!one.problem) return [];
      const { code, message } = one.problem;
      if (one.state === 'revoked') return [plain(`${one.name} is revoked: ${message}`)];
      const named = code.startsWith('proposal_') ? `${one.name}: ${message}` : message;
      return [...problemLines({ ...one.problem, message: named }, stream), ...('checks' in one ? checkLines(one) : [])];
    }),
    ...status.environments.flatMap(({ id, blocked_by = [] }) =>
      blocked_by.map((gate) => `environment ${id} blocks every call, since its tool gate ${gate} is revoked`),
    ),
  ];
}
