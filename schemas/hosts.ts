// The hosts that a Service lists: `HOST` or `HOST:PORT`, where the host may be `*.DOMAIN` or `*`.
import type { ProxyService } from './documents.js';
import { type Problem, problem } from './errors.js';

const DEFAULT_PORT = 443;

/** What lets a process reach one host. An IPv6 address keeps its brackets. */
export interface Permit {
  service: string;
  host: string;
  port: number;
  allow_private: boolean;
}

export function splitHost(entry: string): { host: string; port: number } {
  const [, written = '', port = DEFAULT_PORT] = /^(.*?)(?::(\d+))?$/.exec(entry.toLowerCase()) ?? [];
  // An IPv6 address has many spellings.
  const host = written.startsWith('[') ? (URL.parse(`http://${written}`)?.hostname ?? written) : written;
  return { host, port: Number(port) };
}

/** The shortest entry that lists the host. */
export function hostEntry(host: string, port = DEFAULT_PORT): string {
  return port === DEFAULT_PORT ? host : `${host}:${port}`;
}

export const portOf = ({ port, protocol }: URL): string => port || (protocol === 'http:' ? '80' : '443');

export const endpointHost = (address: string): string => (address.includes(':') ? `[${address}]` : address);

export const isLoopback = ({ hostname }: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);

export const isIpAddress = (host: string): boolean => /^(\[.*\]|[\d.]+)$/.test(host);

/** Whether a name is of a kind that only private networks use. */
export const isPrivateName = (host: string): boolean =>
  /^[^.*]+$|\.(localhost|local|internal|lan|corp|svc|test|home\.arpa)$/.test(host);

/** `*.example.com` covers every name below example.com, and not example.com itself. */
function nameCovers(pattern: string, host: string): boolean {
  if (pattern === '*' || pattern === host) return true;
  return pattern.startsWith('*.') && !isIpAddress(host) && host.endsWith(pattern.slice(1));
}

/** Gives a predicate: does any one of `entries` allow all that a given entry does? */
export function coveredByHosts(entries: string[]): (entry: string) => boolean {
  const listed = new Set(entries.map(splitHost).map(({ host, port }) => hostEntry(host, port)));
  return (entry) => {
    const { host, port } = splitHost(entry);
    const wildcards = [...host.matchAll(/\./g)].map(({ index }) => `*${host.slice(index)}`);
    return [host, '*', ...wildcards].some((by) => listed.has(hostEntry(by, port)) && nameCovers(by, host));
  };
}

/** Whether a connection that the entry allows may be one to `origin`. Any name may resolve to an origin that is an address. */
export function mayReach(entry: string, origin: string): boolean {
  const [url, { host, port }] = [new URL(origin), splitHost(entry)];
  const target = url.hostname === 'localhost' ? '127.0.0.1' : url.hostname;
  return port === Number(portOf(url)) && (nameCovers(host, target) || (isIpAddress(target) && !isIpAddress(host)));
}

/** Without a port, an entry with any port will do. A Service that allows private addresses is preferred. */
export function permitFor(proxies: Map<string, ProxyService>, host: string, port?: number): Permit | undefined {
  const permits = [...proxies].flatMap(([service, { hosts, allow_private }]) =>
    hosts
      .map(splitHost)
      .filter((entry) => entry.port === (port ?? entry.port) && nameCovers(entry.host, host))
      .map((entry) => ({ service, host, port: entry.port, allow_private })),
  );
  return permits.find(({ allow_private }) => allow_private) ?? permits[0];
}

/** Names the host, and the line that would allow it. At a look-up the port is not known yet. */
export function unlistedProblem(proxies: Map<string, ProxyService>, host: string, port?: number): Problem {
  const entry = hostEntry(host, port);
  // A new name had better not go where it may lead to a private address.
  const [first] = [...proxies].toSorted(
    ([, one], [, other]) => Number(one.allow_private) - Number(other.allow_private),
  );
  const service = permitFor(proxies, host)?.service ?? first?.[0];
  const where = service ? `the Service ${service}` : 'a proxy Service of its grant';
  const refused = `the station refused ${port === undefined ? host : `${host}:${port}`}`;
  const withPort = port === undefined ? ', with :PORT unless the port is 443' : '';
  return problem('capability_denied', `${refused}; \`hosts: ['${entry}']\` in ${where} would allow it${withPort}`, {
    hint: `if the server should reach that host, run \`station add plugin:ID --host ${entry}\` with its id`,
  });
}

/** An entry as a reviewer should read it. */
export function hostText(entry: string): string {
  const { host } = splitHost(entry);
  if (host === '*') return `${entry} (ANY public host)`;
  return host.startsWith('*.') ? `${entry} (EVERY host under ${host.slice(2)})` : entry;
}
