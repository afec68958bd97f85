// The http Service by which a local server uses a secret without holding it.
import type { Config } from '../../../reconciler/load/config.js';
import { withServices } from '../../../reconciler/load/services.js';
import type { Capability, Grant, HttpService, Service } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { splitHost } from '../../../schemas/hosts.js';
import { isTransportHeader } from '../../../schemas/http-rules.js';
import { same } from '../../../schemas/json.js';
import { type Access, accessOf, checkedHost } from './access.js';
import type { AddOptions } from './added.js';
import { blockPair } from './block.js';
import { documentText } from './drafts.js';

const METHODS: HttpService['methods'] = ['DELETE', 'GET', 'HEAD', 'PATCH', 'POST', 'PUT'];
const ADVICE =
  '# Narrow the methods and paths to what the server needs. Once it has served, `station trim` shows what it uses.\n';
const EXAMPLE = "--header 'Authorization: Bearer ${secret:NAME}'";

function usage(message: string): StationError {
  return new StationError('usage', message, { hint: `write --secret NAME --host HOST ${EXAMPLE}` });
}

/** The header's value may be a secret itself, so no error repeats it. */
function httpOf({ headers = {}, hosts = [], secrets = [], credentials }: AddOptions): HttpService {
  const [[header, value] = ['', ''], second] = Object.entries(headers);
  const [, prefix = '', name] = /^([^$]*)\$\{secret:(\w+)\}$/.exec(value) ?? [];
  const secret = secrets.find((one) => one.name === name);
  if (second || !secret) throw usage('a local server takes one --header, which ends in a secret that --secret names');
  if (isTransportHeader(header)) throw usage(`the header ${header} cannot carry a credential`);
  if (credentials === 'per-caller') throw usage("the station adds only a shared secret to a server's requests");
  const [entry, other] = hosts.map(checkedHost);
  if (!entry || other || entry.includes('*'))
    throw usage('--header needs exactly one --host, without a wildcard; add any other host afterwards');
  const { host, port } = splitHost(entry);
  // With no prefix, the station keeps whatever scheme the server puts before its placeholder.
  const isUsual = prefix === (/^authorization$/i.test(header) ? 'Bearer ' : '');
  const credential = { from: { env: secret.variable }, header, ...(!isUsual && { prefix }), variable: secret.name };
  return { origin: new URL(`https://${host}:${port}`).origin, methods: METHODS, paths: ['/**'], credential };
}

/** As `accessOf`, but the host and the header's secret become an http Service. A secret that the server held itself is taken from it. */
export function httpAccessOf(
  dir: string,
  config: Config,
  plugin: string,
  capabilities: Capability[],
  options: AddOptions,
): Access {
  const http = httpOf(options);
  const id = `${plugin.slice(0, 50)}-api`;
  const before = config.services.get(id);
  if (before && !same([before.http?.origin, before.http?.credential], [http.origin, http.credential]))
    throw new StationError('file_exists', `${config.locate(before).file} already holds another Service ${id}`, {
      hint: 'edit that Service, or write a second one by hand',
    });
  const { grant } = accessOf(dir, config, plugin, capabilities, { ...options, hosts: [] });
  const changed = {
    ...grant,
    capabilities: [...new Set([...grant.capabilities, 'service-call' as const])].sort(),
    services: [...new Set([...grant.services, id])].sort(),
    secrets: Object.fromEntries(Object.entries(grant.secrets).filter(([name]) => name !== http.credential?.variable)),
  };
  const service: Service = before ?? { kind: 'Service', api_version: 1, id, http };
  const text = ADVICE + documentText('Service', { id }) + blockPair('http', http);
  return {
    grant: withServices(changed, new Map([...config.services, [id, service]])),
    services: before ? [] : [{ file: `services/${id}.yaml`, text, exists: false }],
  };
}

/** Points out the safer way, where it may apply. */
export function exposureNotes(grant: Grant, { headers, hosts = [], secrets = [], credentials }: AddOptions): string[] {
  const secret = secrets.find(({ name }) => Object.hasOwn(grant.secrets, name));
  const isApi = hosts.length === 1 && !/[*:]/.test(hosts[0] ?? '');
  if (headers || !secret || !isApi || credentials === 'per-caller') return [];
  return [
    `The server itself holds ${secret.name}. If it sends that in a header, give --header too, as in ${EXAMPLE.replace('NAME', secret.name)}: the secret then stays out of the sandbox, and replay sees each request.`,
  ];
}
