// The `native-process` runtime: one confined process for each call.
import { within } from '../../../schemas/abort.js';
import { StationError, type Problem } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Call, Runtime } from '../../../station/ports/runtime.js';
import type { Confined, Sandbox } from '../../../station/ports/sandbox.js';
import { killAndWait, stderrTail } from '../../confined.js';
import { outcomeOf } from '../../fallible.js';
import { PROCESS_ENV } from '../../sandbox/environment.js';
import { laneSemaphores } from '../../workers/pool.js';
import { Programs } from './programs.js';
import { outputLines, oneLine, STDERR_CHARS, parseMessage } from './protocol.js';

async function description(process: Confined): Promise<string | undefined> {
  process.stdin.end();
  let text = '';
  for await (const line of outputLines(process.stdout)) {
    if ((text += `${line}\n`).length > LIMITS.output_bytes)
      throw new StationError('output_too_large', 'the description is over the size limit');
  }
  return text || undefined;
}

/** Returns the output or the error, or undefined if the process printed neither. */
async function conversation(process: Confined, input: string, call: Call): Promise<string | StationError | undefined> {
  process.stdin.write(`${input}\n`);
  if (!call.has_services) process.stdin.end();
  const refusals = new Map<string, Problem>();
  for await (const line of outputLines(process.stdout)) {
    const message = parseMessage(line);
    if ('output' in message) return message.output;
    if ('error' in message) {
      const refusal = refusals.get(message.error);
      return refusal ? StationError.from(refusal) : new StationError('plugin_error', message.error);
    }
    const outcome = await outcomeOf(() => call.perform({ kind: 'call', ...message }));
    if ('value' in outcome) process.stdin.write(`{"output":${String(outcome.value)}}\n`);
    else {
      const error = `${outcome.problem.code}: ${outcome.problem.message}`;
      refusals.set(error, outcome.problem);
      process.stdin.write(`${JSON.stringify({ error })}\n`);
    }
  }
  return undefined;
}

/** The process may still be writing its files when it has printed its last line, so the call lasts until it exits. */
async function outputOf(process: Confined, call: Call): Promise<string> {
  const stderr = stderrTail(process, STDERR_CHARS);
  // A process need not read its input.
  process.stdin.on('error', () => {});
  const { entry } = call;
  const output = await (entry.kind === 'describe' ? description(process) : conversation(process, entry.input, call));
  process.stdin.end();
  const { code, signal, limit } = await process.ended;
  if (limit) throw StationError.from(limit);
  if (output instanceof StationError) throw output;
  if (code === 0 && output !== undefined) return output;
  const how = signal ? `was killed by ${signal}` : `exited with ${code}${output === undefined ? ' and no output' : ''}`;
  const last = oneLine(stderr().trim());
  throw new StationError('plugin_trapped', `the process ${how}${last && `: ${last}`}`);
}

async function run(sandbox: Sandbox, programs: Programs, call: Call): Promise<string> {
  const { entry, limits, signal } = call;
  const program = programs.pathOf(call.artifact);
  const process = await sandbox.spawn({
    argv: entry.kind === 'describe' ? [program, 'describe'] : [program, 'invoke', entry.command],
    env: PROCESS_ENV,
    cwd: call.directory ?? { path: programs.emptyFolder(), writable: false },
    read: [program],
    limits,
  });
  return within(limits.timeout_ms, signal, outputOf(process, call)).finally(() => killAndWait(process));
}

export function nativeRuntime(sandbox: Sandbox, root: string): Runtime {
  const programs = new Programs(root);
  const laneOf = laneSemaphores();
  return {
    // Nothing meters a process, so it uses no fuel.
    run: (call) =>
      outcomeOf(() => laneOf(call.lane).run(() => run(sandbox, programs, call), call.signal, call)).then((outcome) =>
        'value' in outcome ? { output: outcome.value, fuel: 0 } : { error: outcome.problem, fuel: 0 },
      ),
    unload: (sha256) => programs.forget(sha256),
  };
}
