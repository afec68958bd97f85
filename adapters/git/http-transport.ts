// Git's smart HTTP. Errors report only the status code, since an error page may quote the request and its token.
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { plain } from '../../schemas/text.js';
import { REDIRECTS, connectionFailure } from '../network.js';
import type { Remote } from './remote.js';
import { collect, idleTimeout, unreachable, type GitService, type Transport } from './transport.js';

/** GitHub's app tokens need this user name. Its other tokens, GitLab and Gitea take any. */
const USER = 'x-access-token';

export function httpTransport(remote: Remote): Transport {
  // As in git, if the ref list is redirected, later requests go to the new address.
  let base = remote.url;

  const exchange: Transport = async ({ service, body, protocol }) => {
    // List the refs first, so that a server that denies a push does so before the pack is sent.
    if (body && service === 'git-receive-pack') await exchange({ service });
    const token = await remote.token();
    const url = new URL(body ? `${base}/${service}` : `${remote.url}/info/refs?service=${service}`);
    const headers = {
      'user-agent': 'git/stationmaster',
      ...(token && { authorization: `Basic ${Buffer.from(`${USER}:${token}`).toString('base64')}` }),
      ...(protocol && { 'git-protocol': protocol }),
      ...(body && { 'content-type': `application/x-${service}-request`, accept: `application/x-${service}-result` }),
    };
    try {
      for (let hops = 0, at = url; hops <= LIMITS.git_redirects; hops++) {
        const response = await send(at, headers, body);
        const refusal = refusalOf(response, remote.url, service, Boolean(token));
        if (!refusal) {
          if (!body) base = `${at.origin}${at.pathname.replace(/\/info\/refs$/, '')}`;
          return await collect(response, remote.url);
        }
        response.destroy();
        const { location } = response.headers;
        if (!location || !REDIRECTS.includes(response.statusCode ?? 0)) throw refusal;
        at = new URL(location, at);
        const hint = 'if the repo has moved there, follow its new address';
        if (at.origin !== url.origin)
          throw unreachable(`${url.origin} redirects to another origin, ${at.origin}`, hint);
      }
      throw new Error('too many redirects');
    } catch (error) {
      if (error instanceof StationError) throw error;
      throw unreachable(plain(`cannot reach ${remote.url}: ${connectionFailure(error)}`));
    }
  };
  return exchange;
}

async function send(url: URL, headers: OutgoingHttpHeaders, body: Buffer | undefined): Promise<IncomingMessage> {
  const { request } = url.protocol === 'https:' ? await import('node:https') : await import('node:http');
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    // Without its own timeout, a request would get the five seconds of Node's shared agent.
    const sent = request(url, { method: body ? 'POST' : 'GET', headers, timeout: LIMITS.git_idle_ms });
    sent.on('timeout', () => (response ?? sent).destroy(idleTimeout()));
    sent.on('response', (head) => resolve((response = head)));
    sent.on('error', reject).end(body);
  });
}

function refusalOf(
  { statusCode: status, headers }: IncomingMessage,
  url: string,
  service: GitService,
  hasToken: boolean,
): StationError | undefined {
  if (status === 200) {
    if (headers['content-type']?.startsWith(`application/x-${service}-`)) return undefined;
    return unreachable(`${url} answers, but not as a git server`, 'use the address that you would give to `git clone`');
  }
  if (status === 403 && service === 'git-receive-pack') {
    return new StationError('push_refused', `${url} does not let this station push (HTTP 403)`);
  }
  if (status === 401 || status === 403) {
    const what = hasToken ? 'refused the token' : 'wants a token, and none was given';
    return new StationError('credentials_refused', `${url} ${what} (HTTP ${status})`);
  }
  if (status === 404) {
    const hint = 'check the address; a forge also answers 404 when the token may not see the repo';
    return unreachable(`there is no repo at ${url} (HTTP 404)`, hint);
  }
  return unreachable(`${url} answered with HTTP ${status}`);
}
