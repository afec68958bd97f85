// The proxy service: tunnels from a confined process to the hosts that its Service lists.
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { connect, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { ProxyService } from '../../schemas/documents.js';
import { type Code, problemOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ServiceAdapter, Tunnel } from '../../station/ports.js';
import { isPublic } from './proxy-address.js';
import { readTarget, type Target } from './proxy-request.js';

/** Takes `host:port`, and throws unless the Service lists it. */
export type Authorize = (target: string) => Promise<Tunnel>;

const STATUS: Partial<Record<Code, string>> = {
  request_invalid: '400 Bad Request',
  service_unreachable: '502 Bad Gateway',
  internal: '500 Internal Server Error',
};

/** The client gets only the error code: a message could reveal what the station's DNS resolves. */
function refuse(client: Duplex, code: Code): void {
  const head = `HTTP/1.1 ${STATUS[code] ?? '403 Forbidden'}\r\nConnection: close\r\nContent-Length: ${code.length + 1}`;
  client.end(`${head}\r\n\r\n${code}\n`, () => client.destroy());
}

async function addressesOf(host: string, { allow_private }: ProxyService): Promise<LookupAddress[]> {
  const found = await lookup(host, { all: true });
  if (allow_private || found.every(({ address }) => isPublic(address))) return found;
  throw new StationError('address_private', `${host} resolves to an address that is not public`);
}

/** The name is resolved once, and the socket is given only the addresses that were checked. */
function dial({ host, port }: Target, settings: ProxyService): Socket {
  return connect({
    // A dummy name: given an IP literal, Node would skip `lookup` and therefore the address check.
    host: 'checked.invalid',
    port,
    noDelay: true,
    autoSelectFamily: true,
    lookup: (_name, _options, answer) =>
      void addressesOf(host.replace(/^\[|\]$/g, ''), settings).then(
        (addresses) => answer(null, addresses),
        (error: Error) => answer(error, []),
      ),
  });
}

/** Settles when the tunnel has closed, or could not be opened. */
function tunnel(client: Duplex, target: Target, { settings, signal }: Tunnel): Promise<[number, 'done' | Code]> {
  const revoked = (): Code => (signal.reason instanceof StationError ? signal.reason.problem.code : 'request_denied');
  if (signal.aborted || client.destroyed) {
    client.destroy();
    return Promise.resolve([0, signal.aborted ? revoked() : 'service_unreachable']);
  }
  return new Promise((resolve) => {
    const server = dial(target, settings);
    let outcome: 'done' | Code = 'service_unreachable';
    let [open, bytes] = [false, 0];
    const count = (chunk: Buffer): void => void (bytes += chunk.length);
    const abort = (): void => {
      outcome = revoked();
      server.destroy();
      client.destroy();
    };
    const timer = setTimeout(() => server.destroy(new Error('no answer in time')), LIMITS.proxy_connect_ms);
    signal.addEventListener('abort', abort);
    server.on('connect', () => {
      clearTimeout(timer);
      [open, outcome] = [true, 'done'];
      // A client that has finished sending may still be waiting for its answer.
      client.allowHalfOpen = true;
      client.write('HTTP/1.1 200 Connection Established\r\n\r\n');
      client.on('data', count).pipe(server).on('data', count).pipe(client);
    });
    server.on('error', (error) => {
      outcome = error instanceof StationError ? error.problem.code : 'service_unreachable';
      if (open) client.destroy();
      else refuse(client, outcome);
    });
    client.on('finish', () => client.destroy());
    client.on('close', () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
      server.destroy();
      resolve([bytes, outcome]);
    });
  });
}

async function serve(client: Duplex, authorize: Authorize): Promise<void> {
  client.on('error', () => {});
  try {
    const target = await readTarget(client);
    const permit = await authorize(`${target.host}:${target.port}`);
    permit.done(...(await tunnel(client, target, permit)));
  } catch (error) {
    refuse(client, problemOf(error).code);
  }
}

export function proxyService(): ServiceAdapter<ProxyService> & { serve(socket: Duplex, authorize: Authorize): void } {
  return {
    unavailable: () => Promise.resolve(undefined),
    summary: () => 'a call, which a proxy does not take',
    async call(_settings, _request, { name }) {
      const hint = 'connect through HTTPS_PROXY from an mcp-stdio server, or call an http Service';
      throw new StationError('request_invalid', `${name} is a proxy, which takes connections and no calls`, { hint });
    },
    serve: (socket, authorize) => void serve(socket, authorize),
  };
}
