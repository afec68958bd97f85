// Git over the `ssh` program, which brings the user's agent, config and known hosts. Each exchange is one connection.
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, plain } from '../../schemas/text.js';
import { afterFlush, FLUSH } from './packets.js';
import { runProgram, isNotInstalled, type Program } from './program.js';
import { parseSshAddress, type Remote } from './remote.js';
import { refList, unreachable, type GitService, type Transport } from './transport.js';

const SETTINGS = [
  'BatchMode=yes',
  'StrictHostKeyChecking=yes',
  'UpdateHostKeys=no',
  'ClearAllForwardings=yes',
  'ForwardAgent=no',
];

export function sshTransport(remote: Remote): Transport {
  return async ({ service, body }) => {
    try {
      // The service always lists its refs first. A flush packet alone ends the exchange there.
      const answer = await runProgram(sshProgram(remote, service), body ?? FLUSH, remote.url);
      return body ? afterFlush(answer) : refList(service, answer);
    } catch (error) {
      throw error instanceof StationError ? error : failureOf(error, remote.url, service);
    }
  };
}

function sshProgram({ url, sshKey, knownHosts }: Remote, service: GitService): Program {
  const { destination, port, path } = parseSshAddress(url);
  const settings = [
    ...SETTINGS,
    ...(port ? [`Port=${port}`] : []),
    ...(sshKey ? [`IdentityFile=${fileSetting(sshKey)}`, 'IdentitiesOnly=yes'] : []),
    ...(knownHosts ? [`UserKnownHostsFile=${fileSetting(knownHosts)}`, 'GlobalKnownHostsFile=none'] : []),
  ];
  const request = `${service} '${path.replaceAll(/['!]/g, String.raw`'\$&'`)}'`;
  const args = ['-T', ...settings.flatMap((setting) => ['-o', setting]), '--', destination, request];
  const { GIT_PROTOCOL: _version, ...env } = process.env;
  const custom = env['GIT_SSH_COMMAND'];
  return custom
    ? { command: 'sh', args: ['-c', `${custom} "$@"`, 'ssh', ...args], env }
    : { command: 'ssh', args, env };
}

/** ssh splits a setting at spaces, and expands % in it. */
function fileSetting(path: string): string {
  return `"${path.replaceAll(/["\\]/g, String.raw`\$&`).replaceAll('%', '%%')}"`;
}

function failureOf(error: unknown, url: string, service: GitService): StationError {
  const reason = messageOf(error);
  const message = clip(plain(`cannot reach ${url}: ${reason}`), LIMITS.error_chars);
  if (isNotInstalled(error)) return unreachable(message, 'install the OpenSSH client');
  if (/Host key verification failed|HOST IDENTIFICATION HAS CHANGED/.test(reason)) {
    const hint =
      'get the key from whoever runs the host, and put it in ~/.ssh/known_hosts or the file of --known-hosts';
    return unreachable(`the host key of ${url} is unknown, or has changed`, hint);
  }
  if (reason.includes('Permission denied (')) {
    return new StationError('credentials_refused', message, {
      hint: 'give --ssh-key a private key that the host accepts, with no passphrase and mode 600, or load one into ssh-agent',
    });
  }
  if (service === 'git-receive-pack' && !reason.startsWith('ssh: ')) {
    return new StationError('push_refused', clip(plain(`${url} did not take the push: ${reason}`), LIMITS.error_chars));
  }
  return unreachable(message);
}
