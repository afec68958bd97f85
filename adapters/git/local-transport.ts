// A repo on this machine is served by git itself, which knows worktrees, alternates and every way to store refs.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, plain } from '../../schemas/text.js';
import { FLUSH, packet } from './packets.js';
import { collect, silence, type Exchange, type Transport } from './transport.js';

/** GIT_DIR and its kin would point git at another repo, and the repo's hooks have no claim on the station's secrets. */
const INHERITED =
  /^(PATH|HOME|USERPROFILE|SYSTEMROOT|TMPDIR|XDG_CONFIG_HOME|GIT_EXEC_PATH|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/i;

export function localTransport(path: string): Transport {
  return async (exchange) => {
    const answer = await runService(path, exchange);
    return exchange.body ? answer : Buffer.concat([packet(`# service=${exchange.service}\n`), FLUSH, answer]);
  };
}

async function runService(path: string, { service, body }: Exchange): Promise<Buffer> {
  const args = [service.slice('git-'.length), '--stateless-rpc', ...(body ? [] : ['--advertise-refs']), path];
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
  const git = spawn('git', args, { env });
  const idle = setTimeout(() => git.stdout.destroy(silence()), LIMITS.git_idle_ms);
  let complaint = '';
  git.stderr.setEncoding('utf8').on('data', (text: string) => {
    complaint = clip(complaint + text, LIMITS.error_chars);
  });
  // If git stops reading early, its exit status tells why.
  git.stdin.on('error', () => {}).end(body);

  try {
    const answer = collect(git.stdout, path);
    git.stdout.on('data', () => idle.refresh());
    const [bytes] = await Promise.all([answer, once(git, 'close')]);
    if (git.exitCode !== 0) throw new Error(complaint.trim().replaceAll(/\s+/g, ' ') || `${service} was stopped`);
    return bytes;
  } catch (error) {
    git.kill();
    if (error instanceof StationError) throw error;
    const hint = git.pid
      ? 'check that the path is the top of a git repo'
      : 'install git: a local repo is read through it';
    throw new StationError('remote_unreachable', plain(`cannot reach ${path}: ${messageOf(error)}`), { hint });
  } finally {
    clearTimeout(idle);
  }
}
