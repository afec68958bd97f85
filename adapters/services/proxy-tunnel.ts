// One connection from a confined process to a permitted host.
import { type Duplex, Transform } from 'node:stream';
import { type Problem, problem, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Tunnel } from '../../station/ports/network.js';
import { connectionFailure } from '../network.js';
import { connectTo, type Route } from './proxy-route.js';
import { serverNames } from './tls-server-name.js';

interface CheckedRoute extends Route {
  /** Why the process may not ask this address for another name, if it may not. */
  refusalOf: (name: string) => Problem | undefined;
}

/** Two names can share an address. This holds back a TLS hello until it is known to ask for a permitted name. */
function serverNameCheck({ permit, refusalOf }: CheckedRoute): Transform {
  let held: Buffer | undefined = Buffer.alloc(0);
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      if (!held) return done(null, chunk);
      const bytes = (held = Buffer.concat([held, chunk]));
      let names: string[] | undefined;
      try {
        names = serverNames(bytes);
      } catch {
        return done(new StationError('request_invalid', `the TLS hello to ${permit.host} cannot be read`));
      }
      if (!names) return done();
      const refusal = names.map(refusalOf).find(Boolean);
      held = undefined;
      return refusal ? done(StationError.from(refusal)) : done(null, bytes);
    },
  });
}

export function openTunnel(client: Duplex, route: CheckedRoute, tunnel: Tunnel): void {
  const { host, port } = route.permit;
  const closing = new AbortController();
  let [connected, failure]: [boolean, Problem | undefined] = [false, undefined];
  let timer = setTimeout(() => closing.abort(new Error('no answer in time')), LIMITS.proxy_connect_ms);
  const count = (chunk: Buffer): void => tunnel.carried(chunk.length);
  const check = serverNameCheck(route).on('error', (error: StationError) => {
    failure = error.problem;
    client.destroy();
  });

  const fail = (error: unknown): void => {
    if (client.destroyed) return;
    const why = `${host}:${port} ${connected ? 'broke off the connection' : 'could not be reached'}: ${connectionFailure(error)}`;
    const hint = 'check that the host is up, and that the station can reach it';
    failure = problem('service_unreachable', why, { hint });
    if (connected) return void client.destroy();
    // Node's first `fetch` hangs if its socket closes before it has begun to write. Some protocols let the host speak first.
    clearTimeout(timer);
    timer = setTimeout(() => client.destroy(), LIMITS.proxy_close_ms);
    client.once('data', () => client.destroy());
  };

  // A client that has finished sending may still be waiting for its answer.
  client.allowHalfOpen = true;
  connectTo(route, closing.signal).then(
    (server) => {
      connected = true;
      clearTimeout(timer);
      client.pipe(check).on('data', count).pipe(server.on('error', fail)).on('data', count).pipe(client);
    },
    (error: unknown) => fail(closing.signal.reason ?? error),
  );
  client.on('finish', () => client.destroy());
  client.on('close', () => {
    clearTimeout(timer);
    closing.abort();
    tunnel.closed(failure);
  });
}
