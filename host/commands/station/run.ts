// Agent runs: start, resume and replay.
import { nextAfter, StationError } from '../../../schemas/errors.js';
import type { RunEvent } from '../../../schemas/run.js';
import { clip, count, plain, plainJson } from '../../../schemas/text.js';
import type { RunLog } from '../../../station/run/log.js';
import type { RunResult } from '../../../station/run/runs.js';
import { eventText, type OperationEvent } from '../../owner/context.js';
import type { StationCommand } from '../command.js';
import { print, printProblems, progress, table, plainWithTabs } from '../output.js';
import { ask, defineOnHome, type HomeOptions } from './options.js';

const LISTED = 50;

/** Undefined for internal events, which users do not need to see. */
function eventLine(event: RunEvent): string | undefined {
  switch (event.type) {
    case 'resolved':
      return `with ${event.cast.map(({ plugin, generation }) => `${plugin} (generation ${generation})`).join(', ')}`;
    case 'turn_started':
      return `turn ${event.turn}: ${event.message}`;
    case 'inference':
      return `step ${event.step}: ${[event.text, ...event.tool_calls.map((call) => `${call.name} ${call.arguments}`)].filter(Boolean).join('; ')}`;
    case 'tool_waiting':
      return `  ${event.gate} wants approval: station approve ${event.approval}${event.reason ? ` (${event.reason})` : ''}`;
    case 'tool_result':
      return `  -> ${event.error ? `${event.error.code}: ${event.error.message}` : plainJson(event.output)}`;
    case 'note':
      return `  ${event.plugin} notes: ${event.text}`;
    case 'resumed':
      return 'resumed';
    case 'hook_failed':
    case 'refresh_failed':
    case 'paused':
      return `  ${event.type.replace('_', ' ')}: ${event.error.message}`;
    default:
      return undefined;
  }
}

function progressLine(update: OperationEvent): string | undefined {
  if (update.type !== 'run') return eventText(update);
  if (update.event.type === 'run_started') return `run ${update.run}`;
  // The cause of a pause is printed at the end, with its hint.
  const line = update.event.type === 'paused' ? undefined : eventLine(update.event);
  return line && clip(line, 200);
}

function summaryLine({ id, state, steps, usage, data }: RunResult): string {
  const tokens = `${usage.input_tokens} tokens in and ${usage.output_tokens} out`;
  if (data) return `run ${id}: ${state}, ${tokens}; its conversation is not kept`;
  return `run ${id}: ${state} after ${count(steps, 'step')}, ${tokens}`;
}

async function run(
  environment: string | undefined,
  task: string | undefined,
  options: HomeOptions & { allocation: string; resume?: string },
): Promise<void> {
  if (task?.trim() === '') throw new StationError('usage', 'the task is empty');
  let result: RunResult;
  if (options.resume !== undefined && environment === undefined)
    result = await ask(options, 'run_resume', { id: options.resume }, progressLine);
  else if (options.resume === undefined && environment !== undefined && task !== undefined) {
    result = await ask(
      options,
      'run',
      { environment, task, allocation: options.allocation, additions: [] },
      progressLine,
    );
  } else throw new StationError('usage', 'give an environment and a task, or --resume and neither');

  const { id, state, output, error } = result;
  progress(summaryLine(result));
  print(options, result, () => (state === 'completed' && output ? output.split('\n').map(plainWithTabs) : []));
  const resume = `Nothing is lost: \`station run --resume ${id}\` goes on from here`;
  if (error) printProblems([state === 'paused' ? { ...error, hint: `${error.hint}. ${resume}` } : error]);
  if (state !== 'completed') process.exitCode = state === 'paused' && error && nextAfter(error) === 'wait' ? 3 : 1;
}

async function runs(id: string | undefined, options: HomeOptions): Promise<void> {
  const [{ homeAt, readHome }, { RunLog }, { resultOf }] = await Promise.all([
    import('../../home/home.js'),
    import('../../../station/run/log.js'),
    import('../../../station/run/runs.js'),
  ]);
  const home = homeAt(options.home);
  const readLog = <Result>(read: (log: RunLog) => Result): Result => readHome(home, (store) => read(new RunLog(store)));
  // Any operation starts an owner, which pauses the runs that a crashed owner left running.
  if (readLog((log) => log.running().length > 0)) await ask(options, 'approvals', {});
  if (id === undefined) {
    const latest = readLog((log) => log.latest(LISTED)).reverse();
    const header = ['RUN', 'STATE', 'ENVIRONMENT', 'CALLER', 'STARTED'];
    const rows = latest.map((one) => [
      one.id,
      one.state,
      one.environment,
      one.caller,
      `${one.started_at.slice(0, 19)}Z`,
    ]);
    return print(options, { runs: latest }, () =>
      rows.length > 0 ? table([header, ...rows]) : ['There has been no run yet.'],
    );
  }
  const [record, events] = readLog((log) => {
    const whole = log.idOf(id);
    return [log.get(whole), log.events(whole)] as const;
  });
  const result = resultOf(record, events);
  print(options, { ...result, events }, () =>
    [...events.flatMap((event) => eventLine(event) ?? []), summaryLine(result)].map((line) => plain(clip(line, 2000))),
  );
}

export function defineRunCommands(program: StationCommand): void {
  defineOnHome(program, 'run [environment] [task]', "drive a model through a task, with an environment's tools")
    .examples("station run coding 'Fix the failing test' --allocation site")
    .option('--allocation <name>', 'the workspace that its tools work in', 'default')
    .option('--resume <run>', 'go on with a paused run instead')
    .action(run);
  defineOnHome(program, 'runs [run]', 'list the latest runs, or replay one from its log')
    .examples('station runs')
    .action(runs);
}
