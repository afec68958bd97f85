// The proxy service: the network of a confined process, which reaches only the hosts that its Services list.
import { isIPv4 } from 'node:net';
import type { Duplex } from 'node:stream';
import type { ProxyService } from '../../schemas/documents.js';
import { messageOf, type Problem, problem, StationError } from '../../schemas/errors.js';
import { endpointHost, type Permit, permitFor, unlistedProblem } from '../../schemas/hosts.js';
import type { DnsRecord, Endpoint, Network, NetworkPolicy } from '../../station/ports/network.js';
import type { ServiceAdapter } from '../../station/ports/services.js';
import { isPublic } from './proxy-address.js';
import { Names } from './proxy-names.js';
import { isLeftToProxy, mayNameToProxy, unresolvedProblem } from './proxy-route.js';
import { openTunnel } from './proxy-tunnel.js';

/** Anything else, such as a NUL, could make the station's resolver read another name than the one that was checked. */
const HOST_NAME = /^[\w-]{1,63}(\.[\w-]{1,63})*$/;

function privateProblem({ host, service, allow_private }: Permit, addresses: string[]): Problem | undefined {
  if (allow_private || addresses.every(isPublic)) return undefined;
  const line = `\`allow_private: true\` in the Service ${service} would allow it`;
  return problem('address_private', `the station refused ${host}, whose address is not public; ${line}`);
}

class ProxyNetwork implements Network {
  readonly #names = new Names();

  constructor(private readonly policy: NetworkPolicy) {}

  /** An unlisted name is never looked up, since a look-up can carry data out. */
  async lookup(name: string, type: string): Promise<DnsRecord[] | undefined> {
    // A look-up of an address's name reaches no host, and libraries make them unasked.
    if (!HOST_NAME.test(name) || (name.endsWith('.arpa') && type === 'PTR')) return undefined;
    const refuse = (found: Problem): undefined => {
      this.policy.refused(`DNS ${name}`, found);
      return undefined;
    };
    const proxies = this.policy.proxies();
    const permit = permitFor(proxies, name);
    if (!permit) return refuse(unlistedProblem(proxies, name));
    if (type === 'SRV' || type === 'TXT') return this.#names.records(name, type).catch(() => []);
    if (type !== 'A' && type !== 'AAAA') return [];
    const ofType = (addresses: string[]): string[] => addresses.filter((address) => isIPv4(address) === (type === 'A'));
    const placeholder = this.#names.placeholder(name);
    if (placeholder) return ofType([placeholder]);
    try {
      const addresses = await this.#names.addresses(name);
      const found = privateProblem(permit, addresses);
      return found ? refuse(found) : ofType(addresses);
    } catch (error) {
      if (isLeftToProxy(proxies, name)) return ofType([this.#names.addPlaceholder(name)]);
      return refuse(unresolvedProblem(permit, messageOf(error)));
    }
  }

  connect({ address, port }: Endpoint, socket: Duplex): boolean {
    const proxies = this.policy.proxies();
    const literal = { name: endpointHost(address), addresses: [address] };
    const unresolved = this.#names.withPlaceholder(address);
    const candidates = unresolved ? [{ name: unresolved, addresses: [] }] : [...this.#names.having(address), literal];
    const routes = candidates.flatMap(({ name, addresses }) => {
      const permit = permitFor(proxies, name, port);
      if (!permit || (unresolved && !isLeftToProxy(proxies, name, port))) return [];
      return [{ permit, addresses: unresolved ? [] : [...new Set([address, ...addresses])] }];
    });
    const route = routes.find(({ permit, addresses }) => !privateProblem(permit, addresses));
    if (!route) {
      const [{ name } = literal] = candidates;
      const found = routes[0] && privateProblem(routes[0].permit, routes[0].addresses);
      this.policy.refused(`CONNECT ${name}:${port}`, found ?? unlistedProblem(proxies, name, port));
      return false;
    }
    // An address that is listed as such is permitted under any name.
    const refusalOf = (name: string): Problem | undefined => {
      const now = this.policy.proxies();
      const host = HOST_NAME.test(name) ? name : 'malformed.invalid';
      return permitFor(now, host, port) || permitFor(now, literal.name, port)
        ? undefined
        : unlistedProblem(now, host, port);
    };
    const tunnel = this.policy.open(route.permit, () => socket.destroy());
    if (tunnel)
      openTunnel(socket, { ...route, byName: mayNameToProxy(proxies, route.permit.host, port), refusalOf }, tunnel);
    return tunnel !== undefined;
  }

  /** To sort a name's addresses, resolvers connect a UDP socket to each, and send nothing. That is no attempt to record. */
  refuseDatagrams({ address, port }: Endpoint): void {
    if (this.#names.having(address).length > 0 || this.#names.withPlaceholder(address)) return;
    const target = `${endpointHost(address)}:${port}`;
    this.policy.refused(
      `UDP ${target}`,
      problem('capability_denied', `the station refused UDP to ${target}: it carries only TCP`),
    );
  }
}

export const proxyNetwork = (policy: NetworkPolicy): Network => new ProxyNetwork(policy);

export function proxyService(): ServiceAdapter<ProxyService> & { network: typeof proxyNetwork } {
  return {
    unavailable: () => Promise.resolve(undefined),
    summary: () => 'a call, which a proxy does not take',
    async call(_settings, _request, { name }) {
      const hint = 'connect to its hosts from an mcp-stdio server, or call an http Service';
      throw new StationError('request_invalid', `${name} is a proxy, which takes connections and no calls`, { hint });
    },
    network: proxyNetwork,
  };
}
