// A repo on this machine is served by git itself, which knows worktrees, alternates and every way to store refs.
import { messageOf, StationError } from '../../schemas/errors.js';
import { plain } from '../../schemas/text.js';
import { answerOf, isNotInstalled } from './program.js';
import { refList, type Transport } from './transport.js';

/** GIT_DIR and its kin would point git at another repo, and the repo's hooks have no claim on the station's secrets. */
const INHERITED =
  /^(PATH|HOME|USERPROFILE|SYSTEMROOT|TMPDIR|XDG_CONFIG_HOME|GIT_EXEC_PATH|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/i;

export function localTransport(path: string): Transport {
  return async ({ service, body }) => {
    const args = [service.slice('git-'.length), '--stateless-rpc', ...(body ? [] : ['--advertise-refs']), path];
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
    try {
      const answer = await answerOf({ command: 'git', args, env }, body, path);
      return body ? answer : refList(service, answer);
    } catch (error) {
      if (error instanceof StationError) throw error;
      const hint = isNotInstalled(error)
        ? 'install git: a local repo is read through it'
        : 'check that the path is the top of a git repo';
      throw new StationError('remote_unreachable', plain(`cannot reach ${path}: ${messageOf(error)}`), { hint });
    }
  };
}
