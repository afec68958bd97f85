// The `native-process` runtime: one confined process for each call.
import { within } from '../../../schemas/abort.js';
import { type Problem, problemOf, StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { Semaphore } from '../../../schemas/semaphore.js';
import type { Call, Confined, Lane, Runtime, Sandbox } from '../../../station/ports.js';
import { PROCESS_ENV } from '../../sandbox/environment.js';
import { Programs } from './programs.js';
import { linesOf, parseMessage } from './protocol.js';

const STDERR_CHARS = 500;

async function description(process: Confined): Promise<string | undefined> {
  process.stdin.end();
  let text = '';
  for await (const line of linesOf(process.stdout)) {
    if ((text += `${line}\n`).length > LIMITS.output_bytes)
      throw new StationError('output_too_large', 'the description is over the size limit');
  }
  return text || undefined;
}

/** Gives the output or the error, or undefined if the process printed neither. */
async function conversation(process: Confined, input: string, call: Call): Promise<string | StationError | undefined> {
  process.stdin.write(`${input}\n`);
  if (!call.has_services) process.stdin.end();
  const refusals = new Map<string, Problem>();
  for await (const line of linesOf(process.stdout)) {
    const message = parseMessage(line);
    if ('output' in message) return message.output;
    if ('error' in message) {
      const refusal = refusals.get(message.error);
      return refusal ? StationError.from(refusal) : new StationError('plugin_error', message.error);
    }
    const answer = await call.perform({ kind: 'call', ...message }).then(
      (output) => `{"output":${String(output)}}`,
      (error: unknown) => {
        const found = problemOf(error);
        refusals.set(`${found.code}: ${found.message}`, found);
        return JSON.stringify({ error: `${found.code}: ${found.message}` });
      },
    );
    process.stdin.write(`${answer}\n`);
  }
  return undefined;
}

/** The process may still be writing its files when it has printed its last line, so the call lasts until it exits. */
async function outputOf(process: Confined, call: Call): Promise<string> {
  let stderr = '';
  process.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = (stderr + text).slice(-STDERR_CHARS)));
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
  throw new StationError(
    'plugin_trapped',
    `the process ${how}${stderr.trim() && `: ${stderr.trim().replaceAll(/\s*\n\s*/g, ' | ')}`}`,
  );
}

async function run(sandbox: Sandbox, programs: Programs, call: Call): Promise<string> {
  const { entry, limits, signal } = call;
  const program = programs.pathOf(call.artifact);
  const { path, writable } = call.directory ?? { path: programs.emptyFolder(), writable: false };
  const process = await sandbox.spawn({
    argv: entry.kind === 'describe' ? [program, 'describe'] : [program, 'invoke', entry.command],
    env: PROCESS_ENV,
    cwd: path,
    read: writable ? [program] : [program, path],
    write: writable ? [path] : [],
    limits,
  });
  try {
    return await within(limits.timeout_ms, signal, outputOf(process, call));
  } finally {
    process.kill();
    await process.ended;
  }
}

/** `root` is a private directory for the programs. */
export function nativeRuntime(sandbox: Sandbox, root: string): Runtime {
  const programs = new Programs(root);
  const { live, verifier, probe } = LIMITS.lane_capacity;
  const lanes: Record<Lane, Semaphore> = {
    live: new Semaphore(live),
    verifier: new Semaphore(verifier),
    probe: new Semaphore(probe),
  };
  return {
    // Nothing meters a process, so it uses no fuel.
    run: (call) =>
      lanes[call.lane]
        .run(() => run(sandbox, programs, call), call.signal)
        .then(
          (output) => ({ output, fuel: 0 }),
          (error: unknown) => ({ error: problemOf(error), fuel: 0 }),
        ),
    unload: (sha256) => programs.forget(sha256),
  };
}
