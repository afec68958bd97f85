// Finds where an HTTP remote has moved to. Git is not allowed to, since it would take the token to any origin.
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { connectionFailure, fetchOnce, REDIRECTS } from '../network.js';
import { authorizationOf, withoutUser } from './access.js';
import { notGitServer, unreachable } from './failures.js';
import type { Remote } from './remote.js';

/** The address at which the remote answers as a git server, within the origin that was given. */
export async function finalAddress({ url, signal }: Remote, token: string | undefined): Promise<string> {
  const { origin, username } = new URL(url);
  const headers = { 'user-agent': 'git/stationmaster', ...(token && { authorization: authorizationOf(url, token) }) };
  let at = new URL(`${withoutUser(url).replace(/\/$/, '')}/info/refs?service=git-upload-pack`);
  try {
    for (let hops = 0; hops <= LIMITS.git_redirects; hops++) {
      const deadline = AbortSignal.any([AbortSignal.timeout(LIMITS.git_idle_ms), ...(signal ? [signal] : [])]);
      const response = await fetchOnce(at, { headers, signal: deadline });
      await response.body?.cancel();
      const location = REDIRECTS.includes(response.status) && response.headers.get('location');
      if (response.ok && !response.headers.get('content-type')?.startsWith('application/x-git-upload-pack-'))
        throw notGitServer(url);
      if (!location)
        return Object.assign(new URL(origin + at.pathname.replace(/\/info\/refs$/, '')), { username }).href;
      at = new URL(location, at);
      if (at.origin !== origin)
        throw unreachable(
          `${origin} redirects to another origin, ${at.origin}`,
          'if the repo has moved there, follow its new address',
        );
    }
    throw new Error('too many redirects');
  } catch (error) {
    throw error instanceof StationError ? error : unreachable(`cannot reach ${url}: ${connectionFailure(error)}`);
  }
}
