// One run of a program that speaks git's protocol on its standard streams.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import { collect, silence } from './transport.js';

export interface Program {
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
}

export function isNotInstalled(error: unknown): boolean {
  return error instanceof Error && 'code' in error && error.code === 'ENOENT';
}

/** All that it prints. If it fails, the error's message is its own complaint. */
export async function answerOf(
  { command, args, env }: Program,
  input: Buffer | undefined,
  url: string,
): Promise<Buffer> {
  const child = spawn(command, args, { env });
  const idle = setTimeout(() => child.stdout.destroy(silence()), LIMITS.git_idle_ms);
  let complaint = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    complaint = clip(complaint + text, LIMITS.error_chars);
  });
  // If it stops reading early, its exit status tells why.
  child.stdin.on('error', () => {}).end(input);

  try {
    const answer = collect(child.stdout, url);
    child.stdout.on('data', () => idle.refresh());
    const [bytes] = await Promise.all([answer, once(child, 'close')]);
    if (child.exitCode !== 0) throw new Error(complaint.trim().replaceAll(/\s+/g, ' ') || `${command} was stopped`);
    return bytes;
  } catch (error) {
    child.kill();
    throw error;
  } finally {
    clearTimeout(idle);
  }
}
