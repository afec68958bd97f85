// Connections through the machine's HTTP proxy. Import this file only once `proxyFor` has given one, since undici is slow to load.
import type { Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { buildConnector, Client, Dispatcher, fetch } from 'undici';
import { portOf } from '../schemas/hosts.js';
import { connectionFailure, type FetchOptions } from './network.js';

function loginOf({ username, password }: URL): Record<string, string> {
  const login = Buffer.from(`${unescape(username)}:${unescape(password)}`).toString('base64');
  return username || password ? { 'proxy-authorization': `Basic ${login}` } : {};
}

/** undici connects again after it has dropped an answer that was cancelled. Nothing would use that connection, or close it. */
function onlyOnce(connect: buildConnector.connector, signal: AbortSignal): buildConnector.connector {
  let isUsed = false;
  return (options, done) => {
    if (isUsed || signal.aborted) return done(new Error('the request has ended'), null);
    isUsed = true;
    return connect(options, done);
  };
}

/** A client for one request to the proxy itself. Its socket closes when `signal` aborts. */
function clientOf(proxy: URL, signal: AbortSignal): Client {
  const connect = buildConnector({ signal } as buildConnector.BuildOptions);
  return new Client(proxy.origin, {
    // undici would expect a proxy's certificate to have the name in the Host header, which is the target's.
    connect: onlyOnce((options, done) => connect({ ...options, servername: undefined }, done), signal),
  });
}

/** A connection to `target`, which is HOST:PORT. It closes when `signal` aborts. */
export async function connectThrough(proxy: URL, target: string, signal: AbortSignal): Promise<Socket> {
  const request = { origin: proxy.origin, path: target, headers: { host: target, ...loginOf(proxy) } };
  const { statusCode, socket } = await clientOf(proxy, signal)
    .connect(request)
    .catch((error: unknown) => {
      throw new Error(`the proxy ${proxy.host} gave no answer: ${connectionFailure(error)}`);
    });
  socket.on('error', () => {});
  if (statusCode >= 200 && statusCode < 300) return socket as Socket;
  socket.destroy();
  throw new Error(`the proxy ${proxy.host} answered ${statusCode}`);
}

/** A 407 is the proxy's own answer, and `fetch` would turn it into an error without a message. */
function failOnChallenge(proxy: URL, handler: Dispatcher.DispatchHandlers): void {
  const onHeaders = handler.onHeaders?.bind(handler);
  handler.onHeaders = (status, ...rest) => {
    if (status === 407) throw new Error(`the proxy ${proxy.host} answered 407`);
    return onHeaders?.(status, ...rest) ?? true;
  };
}

/**
 * A dispatcher for one request to `url`. Plain HTTP is forwarded, since proxies commonly allow CONNECT only to port 443.
 * undici's ProxyAgent is not used: it connects again without end if a proxy hangs up, and does not abort a CONNECT.
 */
function oneRequestThrough(proxy: URL, url: URL, signal: AbortSignal): Dispatcher {
  if (url.protocol === 'http:')
    return clientOf(proxy, signal).compose((dispatch) => (request, handler) => {
      const headers = { ...(request.headers as Record<string, string>), host: url.host, ...loginOf(proxy) };
      failOnChallenge(proxy, handler);
      return dispatch({ ...request, path: url.origin + request.path, headers, reset: true }, handler);
    });
  return new Client(url.origin, {
    pipelining: 0,
    connect: onlyOnce((options, done) => {
      connectThrough(proxy, `${url.hostname}:${portOf(url)}`, signal)
        .then((httpSocket) => buildConnector({})({ ...options, httpSocket }, done))
        .catch((error: Error) => done(error, null));
    }, signal),
  });
}

/** Each request gets a connection of its own, since `fetch` repeats one that was answered with 421. */
export function dispatcherThrough(proxy: URL, url: URL, signal: AbortSignal): Dispatcher {
  return new Dispatcher().compose(
    () => (request, handler) => oneRequestThrough(proxy, url, signal).dispatch(request, handler),
  );
}

/** Node's own `fetch` takes only a dispatcher of the undici version that Node was built with. */
export function fetchThrough(proxy: URL, url: URL, init: FetchOptions & { redirect: 'manual' }): Promise<Response> {
  return fetch(url, {
    ...init,
    dispatcher: dispatcherThrough(proxy, url, init.signal),
  }) as Promise<unknown> as Promise<Response>;
}
