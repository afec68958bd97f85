// The resources of an environment's servers, as one set. A URI stays as its server gave it, unless another server claims it too.
// It is then *qualified*, as station:PLUGIN/URI. No server is ever shown a URI that it has not claimed while there are others.
import {
  isSpecType,
  ProtocolError,
  ProtocolErrorCode,
  ResourceNotFoundError,
  type Resource,
  type ResourceTemplateType,
} from '@modelcontextprotocol/server';
import { LRUCache } from 'lru-cache';
import { messageOf, StationError } from '../../../schemas/errors.js';
import { mapping, text } from '../../../schemas/guards.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { growingTo } from '../../../schemas/lru.js';
import type { OfferedServer } from '../../owner/operations/catalog.js';
import { outputOf } from './result.js';
import type { CallContext, McpSession } from './session.js';

const LISTS = {
  resources: { method: 'resources/list', isItem: isSpecType.Resource },
  resourceTemplates: { method: 'resources/templates/list', isItem: isSpecType.ResourceTemplate },
} as const;

type ListName = keyof typeof LISTS;
type Lists = { resources: Resource[]; resourceTemplates: ResourceTemplateType[] };

const qualified = (plugin: string, uri: string): string => `station:${plugin}/${uri}`;

/** The part of a template before its first variable. Matching the rest would run a pattern that a server wrote. */
const fixedPart = (template: string): string => template.split('{', 1)[0] ?? '';

function warn(context: CallContext, { plugin }: OfferedServer, data: string): void {
  const params = { level: 'warning', logger: 'stationmaster', data };
  context.emit({ type: 'server_notification', plugin, method: 'notifications/message', params });
}

export class Resources {
  /** By plugin: the URIs and the fixed parts of the templates that it listed last. */
  readonly #claims = new Map<string, { uris: Set<string>; prefixes: string[] }>();
  /** The qualified URIs that results have linked to. */
  readonly #links = new LRUCache<string, true>(growingTo(LIMITS.mcp_resource_links));

  constructor(private readonly session: McpSession) {}

  async list(context: CallContext): Promise<Resource[]> {
    const lists = await this.#refresh('resources', context);
    return [...lists].flatMap(([plugin, { resources }]) =>
      resources.map((one) => ({ ...one, uri: this.#shown(plugin, one.uri, one.uri) })),
    );
  }

  async templates(context: CallContext): Promise<ResourceTemplateType[]> {
    const lists = await this.#refresh('resourceTemplates', context);
    return [...lists].flatMap(([plugin, { resourceTemplates }]) =>
      resourceTemplates.map((one) => ({
        ...one,
        uriTemplate: this.#shown(plugin, one.uriTemplate, fixedPart(one.uriTemplate)),
      })),
    );
  }

  /** A server need not list the resources that its results link to. */
  noteLinks(plugin: string, content: unknown[]): void {
    for (const part of content) {
      const { uri } = mapping(part) ? (mapping(part['resource']) ? part['resource'] : part) : {};
      if (text(uri) && uri.length <= LIMITS.path_bytes) this.#links.set(qualified(plugin, uri), true);
    }
  }

  /** The server that has the resource or template, and its own URI for it. */
  async locate(shown: string, context: CallContext): Promise<{ server: OfferedServer; uri: string }> {
    const servers = await this.#servers();
    const named = servers.find(({ plugin }) => shown.startsWith(qualified(plugin, '')));
    if (named) return { server: named, uri: shown.slice(qualified(named.plugin, '').length) };
    const claimants = (): OfferedServer[] =>
      servers.filter(({ plugin }) => servers.length === 1 || this.#isClaimed(plugin, shown));
    const known = servers.length === 1 || servers.every(({ plugin }) => this.#claims.has(plugin));
    const failures: string[] = [];
    if (!known || claimants().length === 0) await this.#refresh('resources', context, failures);
    const [server, ...others] = claimants();
    if (!server && failures[0])
      throw new ProtocolError(ProtocolErrorCode.InternalError, `no server lists ${shown}, but ${failures[0]}`);
    if (!server)
      throw new ResourceNotFoundError(
        shown,
        `no server lists ${shown}: if one has it, ask for ${qualified('PLUGIN', shown)}`,
      );
    if (others.length === 0) return { server, uri: shown };
    const choices = [server, ...others].map(({ plugin }) => qualified(plugin, shown)).join(' or ');
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, `several servers claim ${shown}: ask for ${choices}`);
  }

  async #servers(): Promise<OfferedServer[]> {
    const { servers } = await this.session.catalog();
    return servers.filter(({ commands }) => Object.keys(commands).some((method) => method.startsWith('resources/')));
  }

  #isClaimed(plugin: string, uri: string): boolean {
    const { uris, prefixes = [] } = this.#claims.get(plugin) ?? {};
    // A template that starts with a variable would claim every URI.
    return (
      uris?.has(uri) ||
      this.#links.has(qualified(plugin, uri)) ||
      prefixes.some((prefix) => prefix && uri.startsWith(prefix))
    );
  }

  #shown(plugin: string, uri: string, claimed: string): string {
    const rivals = [...this.#claims.keys()].filter((other) => other !== plugin);
    const contested = rivals.some((other) => !claimed || uri.startsWith('station:') || this.#isClaimed(other, claimed));
    return contested ? qualified(plugin, uri) : uri;
  }

  /** Among several servers both lists are read, since either may contest a URI. One that fails is left out, with a warning, and the reason is added to `failures`. */
  async #refresh(wanted: ListName, context: CallContext, failures: string[] = []): Promise<Map<string, Lists>> {
    const servers = await this.#servers();
    const read = async (server: OfferedServer, name: ListName): Promise<unknown[]> => {
      if (servers.length === 1) return name === wanted ? this.#read(server, name, context) : [];
      return this.#read(server, name, context).catch((error: unknown) => {
        // That is no fault of one server's, and a client would take the shorter list for the truth.
        if (error instanceof StationError && error.code === 'rate_limited') throw error;
        failures.push(`the list of ${server.plugin} could not be read: ${messageOf(error)}`);
        warn(context, server, `its resources are left out: ${messageOf(error)}`);
        return [];
      });
    };
    const lists = await Promise.all(
      servers.map(async (server) => {
        const both = {
          resources: await read(server, 'resources'),
          resourceTemplates: await read(server, 'resourceTemplates'),
        };
        return [server.plugin, both as Lists] as const;
      }),
    );
    this.#claims.clear();
    for (const [plugin, { resources, resourceTemplates }] of servers.length > 1 ? lists : [])
      this.#claims.set(plugin, {
        uris: new Set(resources.map(({ uri }) => uri)),
        prefixes: resourceTemplates.map(({ uriTemplate }) => fixedPart(uriTemplate)),
      });
    return new Map(lists);
  }

  async #read(server: OfferedServer, name: ListName, context: CallContext): Promise<unknown[]> {
    const { method, isItem } = LISTS[name];
    const command = server.commands[method];
    const items: unknown[] = [];
    let cursor: Json | undefined;
    for (let page = 0; command && page < LIMITS.mcp_resource_pages; page++) {
      const outcome = await this.session.call(method, command, cursor ? { cursor } : {}, context);
      if (outcome.error?.code === 'rate_limited') throw StationError.from(outcome.error);
      const error = mapping(outcome.output) && outcome.error && outcome.output['error'];
      if (mapping(error) && error['code'] === ProtocolErrorCode.MethodNotFound) break;
      const output = outputOf(outcome);
      for (const item of Array.isArray(output[name]) ? output[name] : []) if (isItem(item)) items.push(item);
      if (!(cursor = output['nextCursor'])) break;
    }
    if (cursor) warn(context, server, `its resources after the first ${LIMITS.mcp_resource_pages} pages are left out`);
    return items;
  }
}
