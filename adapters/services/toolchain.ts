// The `toolchain` service: the operator's own command, confined like a native plugin. The caller supplies only files.
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import type { Readable } from 'node:stream';
import { unlessAborted } from '../../schemas/abort.js';
import type { AcpService, ToolchainService } from '../../schemas/documents.js';
import { type Code, problem, type Problem, problemOf, StationError } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { LIMITS, TOOLCHAIN_LIMITS } from '../../schemas/limits.js';
import type { ToolchainAnswer } from '../../schemas/verifier.js';
import type { Directory } from '../../station/ports/folders.js';
import type { Confined, Sandbox } from '../../station/ports/sandbox.js';
import type { ServiceAdapter } from '../../station/ports/services.js';
import { killAndWait } from '../confined.js';
import { orUndefined } from '../fallible.js';

/** Throws if the file is missing or not executable. */
function isProgram(path: string): boolean {
  accessSync(path, constants.X_OK);
  return statSync(path).isFile();
}

/**
 * The service's program. Throws `code` if that, or a path that it may read, is missing. Only absolute paths count, so that
 * a file from the caller can never be run as the program.
 */
export function programOf(service: AcpService | ToolchainService, baseEnv: Record<string, string>, code: Code): string {
  const [name = ''] = service.command;
  const searchPath = service.env.PATH ?? baseEnv.PATH ?? '';
  const candidates = name.includes('/') ? [name] : searchPath.split(':').map((folder) => join(folder, name));
  const found = candidates.filter(isAbsolute).find((path) => orUndefined(() => isProgram(path)));
  const pathFault = isAbsolute(name) ? 'does not exist, or is not a program' : 'is not an absolute path';
  const where = name.includes('/') ? pathFault : `is not a program in ${searchPath}`;
  if (!found) throw new StationError(code, `${name} ${where}`);
  const absent = service.read.find((path) => !existsSync(path));
  if (absent) throw new StationError(code, `${absent}, in read, does not exist`);
  return found;
}

/** Keeps the end of the output, where a build reports its result. */
export async function tailOf(stream: Readable): Promise<string> {
  let text = '';
  for await (const chunk of stream.setEncoding('utf8')) {
    text += String(chunk);
    if (text.length > LIMITS.toolchain_output_chars) text = `…${text.slice(1 - LIMITS.toolchain_output_chars)}`;
  }
  return text;
}

async function answerOf(process: Confined, timeout_ms: number, signal: AbortSignal): Promise<ToolchainAnswer> {
  let late: Problem | undefined;
  const timer = setTimeout(() => {
    late = problem('timed_out', `the build took more than ${timeout_ms} ms`);
    process.kill();
  }, timeout_ms);
  process.stdin.on('error', () => {}).end();
  try {
    const whole = Promise.all([process.ended, tailOf(process.stdout), tailOf(process.stderr)]);
    const [{ code, signal: killer, limit = late }, stdout, stderr] = await unlessAborted(whole, signal);
    if (limit) throw StationError.from(limit);
    return { exit_code: code, stdout, stderr: killer ? `${stderr}killed by ${killer}\n` : stderr };
  } finally {
    clearTimeout(timer);
    await killAndWait(process);
  }
}

/** A Service's `env` overrides `baseEnv`. */
export function toolchainService(sandbox: Sandbox, baseEnv: Record<string, string>): ServiceAdapter<ToolchainService> {
  const find = async (settings: ToolchainService): Promise<string> =>
    programOf(settings, baseEnv, 'toolchain_unavailable');
  async function run(settings: ToolchainService, directory: Directory, signal: AbortSignal): Promise<ToolchainAnswer> {
    const program = await find(settings);
    const limits = { ...TOOLCHAIN_LIMITS, ...settings.limits };
    signal.throwIfAborted();
    const process = await sandbox.spawn({
      argv: [program, ...settings.command.slice(1)],
      env: { ...baseEnv, ...settings.env },
      cwd: directory,
      read: [program, ...settings.read],
      limits,
    });
    return answerOf(process, limits.timeout_ms, signal);
  }

  return {
    unavailable: async (settings) => (await sandbox.unavailable()) ?? find(settings).then(() => undefined, problemOf),
    summary: () => '',
    async call(settings, request, context) {
      if (request !== null && !same(request, {}))
        throw new StationError('request_invalid', 'a toolchain takes {}: its command and variables are fixed');
      context.checkSettings((current) => {
        if (settings.read.some((path) => !current.read.includes(path)))
          throw new StationError('capability_denied', `the toolchain ${context.name} has lost a path that it may read`);
      });
      return context.inDirectory((directory) => run(settings, directory, context.signal));
    },
  };
}
