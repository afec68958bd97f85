// How a confined process's connection leaves the machine: directly, or through the machine's HTTP proxy.
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import type { ProxyService } from '../../schemas/documents.js';
import { type Problem, problemOf, problem } from '../../schemas/errors.js';
import { endpointHost, isPrivateName, type Permit, permitFor, splitHost } from '../../schemas/hosts.js';
import { orUndefined } from '../fallible.js';
import { proxyFor } from '../network.js';

export interface Route {
  permit: Permit;
  /** Those that were checked, in the order in which to try them. None if only the machine's proxy can resolve the name. */
  addresses: string[];
  /** Whether the machine's proxy is given the host's name. If not, it is given the first address. */
  byName: boolean;
}

type Proxies = Map<string, ProxyService>;

const proxyOf = (host: string, port: number): URL | undefined =>
  proxyFor(new URL(`${port === 80 ? 'http' : 'https'}://${host}:${port}`));

/**
 * The station cannot check the address to which the machine's proxy resolves a name. So the proxy gets only a name that may be
 * private anyway, or a public name that the operator wrote in full. Under a wildcard, the process chooses the name.
 */
export function mayNameToProxy(proxies: Proxies, name: string, port: number): boolean {
  if (permitFor(proxies, name, port)?.allow_private) return true;
  // A name such as 0x7f.1 is an address in another spelling.
  if (isPrivateName(name) || URL.parse(`http://${name}`)?.hostname !== name) return false;
  return entriesOf(proxies).some((entry) => entry.host === name && entry.port === port);
}

const entriesOf = (proxies: Proxies): ReturnType<typeof splitHost>[] =>
  [...proxies.values()].flatMap(({ hosts }) => hosts.map(splitHost));

/** Whether the machine's proxy may resolve a name that the station cannot. Without a port, any listed one will do. */
export function isLeftToProxy(proxies: Proxies, name: string, port?: number): boolean {
  const ports = port === undefined ? entriesOf(proxies).map((entry) => entry.port) : [port];
  return ports.some((one) => mayNameToProxy(proxies, name, one) && orUndefined(() => proxyOf(name, one)));
}

export function unresolvedProblem({ host, port, service }: Permit, cause: string): Problem {
  const message = `the station could not look up ${host}: ${cause}`;
  try {
    if (!proxyOf(host, port)) return problem('service_unreachable', message);
  } catch (error) {
    return problemOf(error);
  }
  const hint = `for the machine's proxy to resolve it, list a public name in full in the Service ${service}, or a private one under allow_private`;
  return problem('service_unreachable', message, { hint });
}

async function connectDirectly({ permit, addresses }: Route, signal: AbortSignal): Promise<Socket> {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  const socket = connect({
    // A dummy name, so that Node takes the addresses from `lookup` and from nowhere else.
    host: 'checked.invalid',
    port: permit.port,
    noDelay: true,
    autoSelectFamily: true,
    lookup: (_name, _options, answer) => queueMicrotask(() => answer(null, found)),
  });
  signal.addEventListener('abort', () => socket.destroy());
  await once(socket, 'connect', { signal });
  return socket;
}

/** The socket closes when `signal` aborts. A host is reached directly if either its name or its address is exempt from the proxy. */
export async function connectTo(route: Route, signal: AbortSignal): Promise<Socket> {
  const { host, port } = route.permit;
  const [address = host] = route.addresses.map(endpointHost);
  const proxy = proxyOf(address, port) && proxyOf(host, port);
  if (!proxy) return connectDirectly(route, signal);
  const { connectThrough } = await import('../http-proxy.js');
  return connectThrough(proxy, `${route.byName ? host : address}:${port}`, signal);
}
