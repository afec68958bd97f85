// Runs programs that speak git's protocol on their standard streams: ssh, and git itself for a local repo.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, plain } from '../../schemas/text.js';
import { collect, refList, idleTimeout, unreachable, type Transport } from './transport.js';

export interface Program {
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
}

export function isNotInstalled(error: unknown): boolean {
  return error instanceof Error && 'code' in error && error.code === 'ENOENT';
}

/** Returns the program's standard output. If it fails, the error's message is its standard error. */
export async function runProgram(program: Program, input: Buffer | undefined, url: string): Promise<Buffer> {
  const { command, args, env } = program;
  const child = spawn(command, args, { env });
  const idle = setTimeout(() => child.stdout.destroy(idleTimeout()), LIMITS.git_idle_ms);
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = clip(stderr + text, LIMITS.error_chars);
  });
  // If the program stops reading early, its exit status reports the failure.
  child.stdin.on('error', () => {}).end(input);

  try {
    const answer = collect(child.stdout, url);
    child.stdout.on('data', () => idle.refresh());
    const [bytes] = await Promise.all([answer, once(child, 'close')]);
    if (child.exitCode !== 0) throw new Error(stderr.trim().replaceAll(/\s+/g, ' ') || `${command} was stopped`);
    return bytes;
  } catch (error) {
    child.kill();
    throw error;
  } finally {
    clearTimeout(idle);
  }
}

/** GIT_DIR and the like would point git at another repo, and the repo's hooks must not see the station's secrets. */
const INHERITED =
  /^(PATH|HOME|USERPROFILE|SYSTEMROOT|TMPDIR|XDG_CONFIG_HOME|GIT_EXEC_PATH|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/i;

/** A repo on this machine is served by git itself, which knows worktrees, alternates and every way to store refs. */
export function localTransport(path: string): Transport {
  return async ({ service, body }) => {
    const args = [service.slice('git-'.length), '--stateless-rpc', ...(body ? [] : ['--advertise-refs']), path];
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
    try {
      const answer = await runProgram({ command: 'git', args, env }, body, path);
      return body ? answer : refList(service, answer);
    } catch (error) {
      if (error instanceof StationError) throw error;
      const hint = isNotInstalled(error)
        ? 'install git: a local repo is read through it'
        : 'check that the path is the top of a git repo';
      throw unreachable(plain(`cannot reach ${path}: ${messageOf(error)}`), hint);
    }
  };
}
