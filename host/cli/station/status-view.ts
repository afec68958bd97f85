// A station's status, for a terminal.
import { evidenceLines } from '../../../reconciler/report/evidence.js';
import type { PluginStatus, Status } from '../../../reconciler/report/status.js';
import { short } from '../../../schemas/digest.js';
import { nextAfter } from '../../../schemas/errors.js';
import { count, plain } from '../../../schemas/text.js';
import { paint, problemLines, table } from '../output.js';

const CHECKS_SHOWN = 10;

const COLOURS = new Map<string, 'green' | 'yellow' | 'red'>([
  ...['ready', 'succeeded'].map((state) => [state, 'green'] as const),
  ...['partial', 'waiting', 'degraded', 'running', 'cancelled'].map((state) => [state, 'yellow'] as const),
  ...['stalled', 'rejected', 'revoked', 'failed', 'interrupted'].map((state) => [state, 'red'] as const),
]);

/** Colours a word that is a state, and leaves any other alone. */
export function paintState(word: string): string {
  const colour = COLOURS.get(word);
  return colour ? paint(colour, word) : word;
}

export function headline({ station, state, commit, suspended, plugins }: Status): string {
  const ready = plugins.filter((plugin) => plugin.state === 'ready').length;
  return `${paint('bold', station)} is ${paintState(state)}${commit ? ` at ${short(commit)}` : ''}: ${ready} of ${count(plugins.length, 'plugin')} ready${suspended ? plain(`; suspended by ${suspended.by}`) : ''}`;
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
  const rows = environments.map(({ id, state, plugins }) => [id, state, plugins?.join(', ') ?? '-']);
  return rows.length > 0 ? table([['ENVIRONMENT', 'STATE', 'PLUGINS'], ...rows], paintState) : [];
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

/** Why the station, and each plugin, is not ready. */
export function reasonLines({ problems, plugins, environments }: Status, stream: NodeJS.WriteStream): string[] {
  return [
    ...problems.flatMap((found) => problemLines(found, stream)),
    ...plugins.flatMap((plugin) => {
      if (!plugin.problem) return [];
      const { code, message } = plugin.problem;
      if (plugin.state === 'revoked') return [plain(`${plugin.id} is revoked: ${message}`)];
      const named = code.startsWith('proposal_') ? `${plugin.id}: ${message}` : message;
      return [...problemLines({ ...plugin.problem, message: named }, stream), ...checkLines(plugin)];
    }),
    ...environments.flatMap(({ id, problem }) =>
      problem
        ? problemLines(
            {
              ...problem,
              message: problem.code.startsWith('proposal_')
                ? `the environment ${id}: ${problem.message}`
                : problem.message,
            },
            stream,
          )
        : [],
    ),
  ];
}

/** A plugin that was revoked on purpose is as it should be. */
export function exitCodeOfPass({ problems, ...status }: Status): number {
  const plugins = [...status.plugins, ...status.environments];
  const refused = plugins.some(({ state }) => state === 'rejected' || state === 'degraded');
  if (refused || problems.some((found) => nextAfter(found) !== 'wait')) return 1;
  return problems.length > 0 || plugins.some(({ state }) => state === 'waiting') ? 3 : 0;
}
