// One connection from a confined process to a permitted host.
import { connect, isIP } from 'node:net';
import { type Duplex, Transform } from 'node:stream';
import { type Problem, problem, StationError } from '../../schemas/errors.js';
import type { Permit } from '../../schemas/hosts.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Tunnel } from '../../station/ports.js';
import { connectionFailure } from '../network.js';
import { serverNames } from './tls-server-name.js';

interface Route {
  permit: Permit;
  /** Those that were checked, in the order in which to try them. */
  addresses: string[];
  /** Why the process may not ask this address for another name, if it may not. */
  refusalOf: (name: string) => Problem | undefined;
}

/** Two names can share an address. This holds back a TLS hello until it is known to ask for a permitted name. */
function serverNameCheck({ permit, refusalOf }: Route): Transform {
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

export function openTunnel(client: Duplex, route: Route, tunnel: Tunnel): void {
  const { host, port } = route.permit;
  const addresses = route.addresses.map((address) => ({ address, family: isIP(address) }));
  const server = connect({
    // A dummy name, so that Node takes the addresses from `lookup` and from nowhere else.
    host: 'checked.invalid',
    port,
    noDelay: true,
    autoSelectFamily: true,
    lookup: (_name, _options, answer) => queueMicrotask(() => answer(null, addresses)),
  });
  let [connected, failure]: [boolean, Problem | undefined] = [false, undefined];
  let timer = setTimeout(() => server.destroy(new Error('no answer in time')), LIMITS.proxy_connect_ms);
  const count = (chunk: Buffer): void => tunnel.carried(chunk.length);
  const check = serverNameCheck(route).on('error', (error: StationError) => {
    failure = error.problem;
    client.destroy();
  });

  // A client that has finished sending may still be waiting for its answer.
  client.allowHalfOpen = true;
  server.on('connect', () => {
    connected = true;
    clearTimeout(timer);
    client.pipe(check).on('data', count).pipe(server).on('data', count).pipe(client);
  });
  server.on('error', (error) => {
    const why = `${host}:${port} ${connected ? 'broke off the connection' : 'could not be reached'}: ${connectionFailure(error)}`;
    const hint = 'check that the host is up, and that the station can reach it';
    failure = problem('service_unreachable', why, { hint });
    if (connected) return void client.destroy();
    // Node's first `fetch` hangs if its socket closes before it has begun to write. Some protocols let the host speak first.
    clearTimeout(timer);
    timer = setTimeout(() => client.destroy(), LIMITS.proxy_close_ms);
    client.once('data', () => client.destroy());
  });
  client.on('finish', () => client.destroy());
  client.on('close', () => {
    clearTimeout(timer);
    server.destroy();
    tunnel.closed(failure);
  });
}
