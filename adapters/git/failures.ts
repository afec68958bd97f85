// Says why git could not fetch or push, and what to do. The text goes into logs and status, so it holds no token.
import { isAbsolute } from 'node:path';
import { type Code, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip, plain } from '../../schemas/text.js';
import { authorizationOf } from './access.js';
import type { GitFailure } from './program.js';
import { isHttp, isSsh } from './remote.js';

export interface Attempt {
  url: string;
  token: string | undefined;
  /** The branch, if the attempt was a push. */
  pushed?: string;
}

/** Git adds these to every failure to connect. */
const BOILERPLATE =
  /^(fatal: Could not read from remote|Please make sure you have|and the repository exists|error: failed to push|hint: )/;

export function unreachable(message: string, hint?: string): StationError {
  return new StationError('remote_unreachable', clip(plain(message), LIMITS.error_chars), { hint });
}

export function notGitServer(url: string): StationError {
  return unreachable(`${url} answers, but not as a git server`, 'use the address that you would give to `git clone`');
}

export function unsupported(what: 'shallow' | 'sha256'): StationError {
  if (what === 'sha256') return new StationError('remote_unsupported', 'the repo names its objects by SHA-256');
  return new StationError('remote_unsupported', 'the repo is a shallow clone, so its history cannot be checked', {
    hint: 'run `git fetch --unshallow` in it, or follow the repo that it was cloned from',
  });
}

export function httpStatusOf({ lines }: GitFailure): number | undefined {
  const own = lines.filter((line) => !line.startsWith('remote: ')).join('\n');
  if (/could not read (Username|Password)|Authentication failed/.test(own)) return 401;
  if (/repository '.*' not found/.test(own)) return 404;
  return Number(/returned error: (\d{3})/.exec(own)?.[1]) || undefined;
}

/** Only the status is reported, since an error page may quote the request. */
function httpError(status: number, { url, token, pushed }: Attempt): StationError {
  if (status === 403 && pushed)
    return new StationError('push_refused', `${url} does not let this station push (HTTP 403)`);
  if (status === 404) {
    const hint = 'check the address; a forge also answers 404 when the token may not see the repo';
    return unreachable(`there is no repo at ${url} (HTTP 404)`, hint);
  }
  if (status !== 401 && status !== 403) return unreachable(`${url} answered with HTTP ${status}`);
  if (!token)
    return new StationError('credentials_refused', `${url} wants a token, and none was given (HTTP ${status})`);
  return new StationError('credentials_refused', `${url} refused the token or its user name (HTTP ${status})`, {
    hint: 'give a current token with access to the repo; if the host wants a certain user name with it, follow https://USER@HOST/PATH',
  });
}

function sshError(said: string, { url }: Attempt): StationError | undefined {
  const message = `cannot reach ${url}: ${said}`;
  if (/ssh: (command )?not found/.test(said)) return unreachable(message, 'install the OpenSSH client');
  if (/Host key verification failed|HOST IDENTIFICATION HAS CHANGED/.test(said)) {
    const hint =
      'get the key from whoever runs the host, and put it in ~/.ssh/known_hosts or the file of --known-hosts';
    return unreachable(`the host key of ${url} is unknown, or has changed`, hint);
  }
  if (!said.includes('Permission denied (')) return undefined;
  return new StationError('credentials_refused', clip(plain(message), LIMITS.error_chars), {
    hint: 'give --ssh-key a private key that the host accepts, with no passphrase and mode 600, or load one into ssh-agent',
  });
}

export function remoteError(failure: GitFailure, attempt: Attempt): StationError {
  const { url, token, pushed } = attempt;
  const status = isHttp(url) ? httpStatusOf(failure) : undefined;
  if (status) return httpError(status, attempt);

  const rejection = /^!\t.*\((.*)\)$/m.exec(failure.stdout)?.slice(1) ?? [];
  const lines = [...rejection, ...failure.lines.filter((line) => !BOILERPLATE.test(line))];
  const secrets = token && isHttp(url) ? [token, authorizationOf(url, token).slice('Basic '.length)] : [];
  const said = secrets.reduce(
    (text, secret) => text.replaceAll(secret, '[token]'),
    lines.map((line) => line.replace(/^(fatal|error|remote): (unable to access '.*?': )?/, '')).join('; '),
  );
  const coded = (code: Code, what: string): StationError =>
    new StationError(code, clip(plain(`${what}: ${said}`), LIMITS.error_chars));

  const ownDiskIsFull = (line: string): boolean =>
    !line.startsWith('remote: ') && /No space left on device|Out of diskspace|Disk quota exceeded/.test(line);
  if (!pushed && failure.lines.some(ownDiskIsFull)) return coded('storage_failed', 'cannot write the git mirror');
  if (rejection.length > 0) return coded('push_refused', `${url} refused the push to ${pushed}`);
  // Such a message quotes a few bytes of the answer, which may be too few of a token's to be recognised.
  if (/protocol error|invalid server response|not valid: /.test(said) && isHttp(url)) return notGitServer(url);
  const overSsh = isSsh(url) ? sshError(said, attempt) : undefined;
  if (overSsh) return overSsh;
  if (pushed && isSsh(url) && !failure.timedOut && !said.startsWith('ssh: '))
    return coded('push_refused', `${url} did not take the push`);
  const ofPath = said.includes('dubious ownership')
    ? "the repo is another user's: list it as a safe.directory in this machine's git config"
    : 'check that the path is the top of a git repo';
  return unreachable(`cannot reach ${url}: ${said}`, isAbsolute(url) ? ofPath : undefined);
}
