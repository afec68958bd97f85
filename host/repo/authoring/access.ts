// The grant and Services that give a server the secrets and hosts named on the command line.
import { isPublic } from '../../../adapters/services/proxy-address.js';
import type { Config } from '../../../reconciler/load/config.js';
import { textOf } from '../../../reconciler/load/located.js';
import { withServices } from '../../../reconciler/load/services.js';
import type { Capability, Grant, RemoteAccess, Service } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { isService } from '../../../schemas/generated/validators.js';
import { hostEntry, isIpAddress, isPrivateName, portOf, splitHost } from '../../../schemas/hosts.js';
import { same } from '../../../schemas/json.js';
import { credentialVariables } from '../../../schemas/server.js';
import { clip } from '../../../schemas/text.js';
import type { AddOptions } from './added.js';
import { blockPair } from './block.js';
import { type Draft, documentText, writtenAs } from './drafts.js';
import { applyEdits, setBlock, setKey } from './edit.js';

export interface Access {
  /** The grant as it will be, less its list of commands. */
  grant: Grant;
  services: Draft[];
}

/** By the name alone: a look-up would let whoever runs a name decide that it may lead to private addresses. */
export function isPrivate(entry: string): boolean {
  const { host } = splitHost(entry);
  if (isIpAddress(host)) return !isPublic(host.replace(/^\[|\]$/g, ''));
  return isPrivateName(host);
}

function serviceOf(id: string, hosts: string[], allow_private: boolean): Service {
  return { kind: 'Service', api_version: 1, id, proxy: { hosts, allow_private } };
}

export function checkedHost(given: string): string {
  const { host, port } = splitHost(given);
  if (isService(serviceOf('check', [given], false)) && port >= 1 && port <= 65_535) return hostEntry(host, port);
  // An address may hold a password, so it is not repeated.
  throw new StationError('usage', `${/[/@]/.test(given) ? 'an address' : clip(given, 100)} is no host`, {
    hint: "write --host api.example.com, db.example.com:5432 or '*.example.com', with no scheme or path",
  });
}

/** Private hosts get a Service of their own, so that no public name may lead to a private address. */
function serviceWith(
  dir: string,
  config: Config,
  plugin: string,
  hosts: string[],
  allow_private: boolean,
): Draft & { service: Service } {
  const id = `${plugin.slice(0, 50)}-${allow_private ? 'private-hosts' : 'hosts'}`;
  const before = config.services.get(id);
  if (!before) {
    const text =
      documentText('Service', { id }) + blockPair('proxy', { hosts, ...(allow_private && { allow_private }) });
    return { file: `services/${id}.yaml`, text, exists: false, service: serviceOf(id, hosts, allow_private) };
  }
  const { file } = config.locate(before);
  const holders = [...config.grants.values()].filter(({ services }) => services.includes(id)).map((one) => one.plugin);
  const { text, node } = writtenAs(dir, file, id);
  const proxy = node.members.get('proxy');
  if (!proxy || before.proxy?.allow_private !== allow_private || !same(holders, [plugin]))
    throw new StationError('file_exists', `${file} holds a Service ${id} that is not ${plugin}'s alone`, {
      hint: 'add the host to a Service by hand',
    });
  const written = [...(proxy.members.get('hosts')?.members.values() ?? [])].flatMap((item) => textOf(item) ?? []);
  const all = [...written, ...hosts];
  return {
    file,
    text: applyEdits(text, [setKey(text, proxy, 'hosts', all, 'hosts')]),
    exists: true,
    service: serviceOf(id, all, allow_private),
  };
}

function hostsOf({ http, proxy }: Service): string[] {
  const url = http && new URL(http.origin);
  return url ? [`${url.hostname}:${portOf(url)}`] : (proxy?.hosts ?? []);
}

/**
 * `capabilities` and `limits` are those of a new grant. An existing one gains only what the hosts and secrets need, which is
 * nothing where an http Service stands for them.
 */
export function accessOf(
  dir: string,
  config: Config,
  plugin: string,
  capabilities: Capability[],
  {
    hosts = [],
    secrets = [],
    limits = {},
    credentials,
  }: Pick<AddOptions, 'hosts' | 'secrets' | 'limits' | 'credentials'>,
): Access {
  const empty = { disabled: false, limits, services: [], intercepts: false, secrets: {} };
  const before: Grant = config.grants.get(plugin) ?? { kind: 'Grant', api_version: 1, plugin, capabilities, ...empty };
  const listed = before.service_documents?.flatMap(hostsOf) ?? [];
  const missing = [...new Set(hosts.map(checkedHost))].filter(
    (host) => !listed.some((entry) => same(splitHost(entry), splitHost(host))),
  );
  const services = [false, true].flatMap((inside) => {
    const some = missing.filter((host) => isPrivate(host) === inside);
    return some.length > 0 ? serviceWith(dir, config, plugin, some, inside) : [];
  });
  const held = secrets.filter(({ name }) => !credentialVariables(before).includes(name));
  if (credentials === 'per-caller' && held.length < secrets.length)
    throw new StationError('usage', `a Service of ${plugin} adds that secret for all callers alike`, {
      hint: 'first drop the Service from its grant',
    });
  const named = Object.fromEntries(
    held.map(({ name, variable }) => [
      name,
      credentials === 'per-caller' ? { per_caller: true as const } : { env: variable },
    ]),
  );
  const grant = {
    ...before,
    // Admission waits while a grant is disabled, and then starts the server with all that the grant gives.
    disabled: false,
    capabilities: [...new Set([...before.capabilities, ...(hosts.length > 0 ? ['service-call' as const] : [])])].sort(),
    services: [...new Set([...before.services, ...services.map(({ service }) => service.id)])].sort(),
    secrets: credentials ? { ...before.secrets, ...named } : { ...named, ...before.secrets },
  };
  const documents = new Map([...config.services, ...services.map(({ service }) => [service.id, service] as const)]);
  return { grant: withServices(grant, documents), services };
}

/** Without its empty lists. */
function asWritten({ url, headers, oauth }: RemoteAccess): object {
  const filled = (block: object): object =>
    Object.fromEntries(
      Object.entries(block).filter(
        ([, value]) => typeof value === 'string' || Object.keys((value ?? {}) as object).length > 0,
      ),
    );
  return filled({ url, headers, oauth: oauth && filled(oauth) });
}

/** Exactly what this version needs, so that a later one gets nothing more without a review. */
function newGrant({ plugin, capabilities, services, secrets, limits, remote }: Grant, commands: string[]): string {
  const advice = `# Review this before you commit it: it is all that ${plugin} may do, whatever its manifest requests.\n`;
  const values = { plugin, capabilities, services: services.length > 0 ? services : undefined, commands };
  const blocks = Object.entries({ limits, secrets, remote: remote ? asWritten(remote) : {} }).filter(
    ([, block]) => Object.keys(block).length > 0,
  );
  return advice + documentText('Grant', values) + blocks.map(([key, block]) => blockPair(key, block)).join('');
}

/** The grant's file. `commands` are those of a new grant. */
export function grantDraft(dir: string, config: Config, grant: Grant, commands: string[]): Draft {
  const before = config.grants.get(grant.plugin);
  if (!before) return { file: `grants/${grant.plugin}.yaml`, text: newGrant(grant, commands), exists: false };
  const { file } = config.locate(before);
  const { text, node } = writtenAs(dir, file, grant.plugin, 'plugin');
  const lists = (['capabilities', 'services'] as const).filter((key) => !same(grant[key], before[key]));
  const edits = lists.map((key) => setKey(text, node, key, grant[key], 'plugin'));
  if (!same(grant.secrets, before.secrets)) edits.push(setBlock(text, node, 'secrets', grant.secrets));
  if (!grant.remote || same(grant.remote, before.remote)) return { file, text: applyEdits(text, edits), exists: true };
  return {
    file,
    text: applyEdits(text, [...edits, setBlock(text, node, 'remote', asWritten(grant.remote))]),
    exists: true,
  };
}
