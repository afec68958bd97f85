// Answers a process's connections to some origins in place of their hosts: it ends TLS, and hands each request to the station.
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createSecureContext, TLSSocket } from 'node:tls';
import { endpointHost, isIpAddress, portOf } from '../../schemas/hosts.js';
import type { Endpoint, Network, Origins } from '../../station/ports/network.js';

/** The addresses of the names are from 198.19.0.0/16, where no public host lies. */
const madeUpAddress = (index: number): string => `198.19.${(index + 1) >> 8}.${(index + 1) & 255}`;

async function respond(
  origins: Origins,
  origin: string,
  asked: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const closed = new AbortController();
  response.on('close', () => closed.abort());
  const headers = Object.entries(asked.headers).map(
    ([name, values = '']) => [name, [values].flat().join(', ')] as const,
  );
  const hasBody = 'transfer-encoding' in asked.headers || Number(asked.headers['content-length']) > 0;
  const request = {
    method: asked.method ?? '',
    target: asked.url ?? '',
    headers: Object.fromEntries(headers),
    body: hasBody ? asked : undefined,
  };
  const answer = await origins.answer(origin, request, closed.signal);
  // Node encodes a Content-Disposition anew if that follows a length.
  const { 'content-length': length, ...others } = answer.headers;
  const head = { ...others, ...(length !== undefined && { 'content-length': String(length) }) };
  // This sends the head at once. `flushHeaders` would encode its bytes a second time, as UTF-8.
  response.writeHead(answer.status, head).write(Buffer.alloc(0));
  await pipeline(answer.body, response);
}

function serverFor(origins: Origins, origin: string): Server {
  // The process is stopped between calls, so no connection of its times out.
  const options = { keepAliveTimeout: 0, requestTimeout: 0 };
  return createServer(
    options,
    (asked, response) => void respond(origins, origin, asked, response).catch(() => response.destroy()),
  );
}

/** `network`, but for `origins`. The process must trust `authority`, if there is one. */
export async function withOrigins(
  network: Network,
  origins: Origins,
): Promise<{ network: Network; authority?: string }> {
  const served = origins.all.map((origin) => ({ url: new URL(origin), server: serverFor(origins, origin) }));
  const hostsOf = (some: typeof served): string[] => [...new Set(some.map(({ url }) => url.hostname))];
  const names = hostsOf(served).filter((host) => !isIpAddress(host));
  const secured = hostsOf(served.filter(({ url }) => url.protocol === 'https:')).map((host) =>
    host.replace(/^\[|\]$/g, ''),
  );
  const issued = secured.length > 0 ? await (await import('./authority.js')).certificateFor(secured) : undefined;
  const secureContext = issued && createSecureContext({ cert: issued.cert, key: issued.key });

  /** Another port of an origin's host may be a proxy's to allow, and that knows only real addresses. */
  async function connectByName(name: string, port: number, socket: Duplex): Promise<void> {
    const [address] = (await network.lookup(name, 'A')) ?? [];
    if (socket.destroyed || typeof address !== 'string' || !network.connect({ address, port }, socket))
      socket.destroy();
  }

  function connect({ address, port }: Endpoint, socket: Duplex): boolean {
    const name = names.find((_, index) => madeUpAddress(index) === address);
    // No client looks up `localhost`.
    const hosts = [name, endpointHost(address), address === '127.0.0.1' && 'localhost'];
    const found = served.find(({ url }) => hosts.includes(url.hostname) && portOf(url) === String(port));
    if (found) {
      const options = { isServer: true, secureContext, ALPNProtocols: ['http/1.1'] };
      found.server.emit('connection', found.url.protocol === 'https:' ? new TLSSocket(socket, options) : socket);
    } else if (name) void connectByName(name, port, socket);
    else return network.connect({ address, port }, socket);
    return true;
  }

  return {
    authority: issued?.authority,
    network: {
      connect,
      async lookup(name, type) {
        if (!names.includes(name)) return network.lookup(name, type);
        return type === 'A' ? [madeUpAddress(names.indexOf(name))] : [];
      },
      refuseDatagrams(to) {
        if (!names.some((_, index) => madeUpAddress(index) === to.address)) network.refuseDatagrams(to);
      },
    },
  };
}
