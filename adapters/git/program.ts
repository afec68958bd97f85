// Runs the git program on the station's own repositories. It reads no config and no variable of the machine's git, so no
// hook, `insteadOf` or replacement object there can change what the station trusts.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { devNull } from 'node:os';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { orUndefined } from '../fallible.js';
import { readAtMost } from '../streams.js';

export type GitSettings = Record<string, string>;

export interface GitOptions {
  /** Without one, git works in no repository. */
  gitdir?: string;
  /** They are passed in variables, so that a token among them shows in no command line. */
  settings?: GitSettings;
  env?: NodeJS.ProcessEnv;
  input?: string | Buffer;
  signal?: AbortSignal;
}

/** Git 2.32 was the first that could be told to read no global config. */
export const LEAST_GIT_MINOR = 32;

/** With these, git streams large files and maps little of a pack, so its memory does not grow with a history. */
export const LOW_MEMORY: GitSettings = {
  'core.bigFileThreshold': '8m',
  'core.deltaBaseCacheLimit': '16m',
  'core.packedGitLimit': '32m',
  'core.packedGitWindowSize': '4m',
  'pack.threads': '1',
  'pack.windowMemory': '32m',
  'pack.deltaCacheSize': '16m',
};

const PROGRESS =
  /^(remote: )?(Enumerating|Counting|Compressing|Receiving|Resolving|Unpacking|Writing|Checking|Total|Delta) /;

/** git exited with a failure, or was given up. `lines` are what it said, without its progress. */
export class GitFailure extends Error {
  constructor(
    readonly lines: string[],
    readonly stdout = '',
    readonly timedOut = false,
  ) {
    super(lines.map((line) => line.replace(/^(fatal|error): /, '')).join('; '));
  }
}

/** Each runs in a process group of its own, so that it cannot prompt on a terminal, and its helpers end with it. */
const running = new Set<ChildProcessWithoutNullStreams>();

export function endGit(child: ChildProcessWithoutNullStreams): void {
  if (running.delete(child)) orUndefined(() => child.pid && process.kill(-child.pid, 'SIGKILL'));
}

process.on('exit', () => running.forEach(endGit));

export function startGit(args: string[], { gitdir, settings, env }: GitOptions): ChildProcessWithoutNullStreams {
  const entries = Object.entries({ ...LOW_MEMORY, 'maintenance.auto': 'false', ...settings });
  const variables = entries.flatMap(([key, value], index): [string, string][] => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  const { PATH, TMPDIR, GIT_EXEC_PATH } = process.env;
  const child = spawn('git', args, {
    detached: true,
    env: {
      PATH,
      TMPDIR,
      GIT_EXEC_PATH,
      GIT_CONFIG_NOSYSTEM: '1',
      GIT_CONFIG_GLOBAL: devNull,
      ...env,
      ...Object.fromEntries(variables),
      GIT_CONFIG_COUNT: String(entries.length),
      GIT_DIR: gitdir ?? devNull,
      GIT_NO_REPLACE_OBJECTS: '1',
      GIT_TERMINAL_PROMPT: '0',
      LC_ALL: 'C',
    },
  });
  running.add(child);
  return child.on('close', () => running.delete(child));
}

/** Gives git's standard output, and what else it said. A git that says nothing for too long is given up. */
export async function runGit(args: string[], options: GitOptions): Promise<{ stdout: string; lines: string[] }> {
  const { signal, input } = options;
  signal?.throwIfAborted();
  const child = startGit(args, options);
  const abandon = (reason: unknown): void => void child.stdout.destroy(reason as Error);
  const onAbort = (): void => abandon(signal?.reason);
  const silence = new GitFailure([`no answer for ${LIMITS.git_idle_ms / 1000} s`], '', true);
  const idle = setTimeout(abandon, LIMITS.git_idle_ms, silence);
  signal?.addEventListener('abort', onAbort);

  let [lines, partial] = [[] as string[], ''];
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    idle.refresh();
    const parts = (partial + text).split(/[\r\n]/);
    partial = parts.pop()?.slice(0, LIMITS.error_chars) ?? '';
    const said = parts.map((line) => line.trim()).filter((line) => line && !PROGRESS.test(line));
    lines = [...lines, ...said].slice(-LIMITS.git_message_lines);
  });
  // If git stops reading early, its exit status reports the failure.
  child.stdin.on('error', () => {}).end(input);
  try {
    const tooLarge = new GitFailure([`it sent more than ${LIMITS.git_output_bytes} bytes`]);
    const [bytes] = await Promise.all([
      readAtMost(child.stdout, LIMITS.git_output_bytes, tooLarge),
      once(child, 'close'),
    ]);
    if (child.exitCode === 0) return { stdout: bytes.toString(), lines };
    throw new GitFailure(lines.length > 0 ? lines : [`git ${args[0]} was stopped`], bytes.toString());
  } catch (error) {
    endGit(child);
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    throw new StationError('remote_unreachable', 'the git program is not installed', { hint: 'install git' });
  } finally {
    clearTimeout(idle);
    signal?.removeEventListener('abort', onAbort);
  }
}
