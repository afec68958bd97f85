// The redirect address of a sign-in that a command runs: a listener on loopback (RFC 8252).
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { outlasts } from '../../schemas/abort.js';
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';

/** A client that an operator has registered has a fixed redirect address. */
const FIXED_PORT = 7437;

/** Shows the user where to sign in. `paste` takes the address at which a browser on another machine ended. */
export type SignInPrompt = (url: string, paste: (address: string) => void, over: AbortSignal) => void;

/** Gives what `begin` gave, and the query with which the browser came back. */
export async function throughBrowser<Begun extends { url: string; state: string }>(
  hasFixedAddress: boolean,
  begin: (redirect_uri: string) => Promise<Begun>,
  prompt: SignInPrompt,
): Promise<[Begun, URLSearchParams]> {
  const server = createServer();
  await once(server.listen(hasFixedAddress ? FIXED_PORT : 0, '127.0.0.1'), 'listening').catch((error: unknown) => {
    throw new StationError('listen_failed', `cannot listen for the end of the sign-in: ${messageOf(error)}`, {
      hint: 'end any other sign-in on this machine',
    });
  });
  const over = new AbortController();
  try {
    const redirect_uri = `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`;
    const begun = await begin(redirect_uri);
    const answered = new Promise<URLSearchParams>((resolve) => {
      const answerIn = (address = ''): URLSearchParams | undefined => {
        const query = URL.parse(address, redirect_uri)?.searchParams;
        return query?.get('state') === begun.state ? query : undefined;
      };
      const take = (answer: URLSearchParams | undefined): void => answer && resolve(answer);
      server.on('request', (request, response) => {
        const answer = answerIn(request.url);
        response.writeHead(answer ? 200 : 404, { 'content-type': 'text/plain; charset=utf-8' });
        response.end(answer ? 'You can close this page, and go back to the terminal.\n' : '', () => take(answer));
      });
      prompt(begun.url, (address) => take(answerIn(address.trim())), over.signal);
    });
    if (await outlasts(answered, LIMITS.sign_in_ms))
      throw new StationError('sign_in_failed', `nobody signed in within ${LIMITS.sign_in_ms / 60_000} minutes`);
    return [begun, await answered];
  } finally {
    over.abort();
    server.close().closeAllConnections();
  }
}
