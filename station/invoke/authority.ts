// What one call may do: what its manifest requests, as far as both its own grant and the current one give it.
// So a running call loses what a later grant takes away, and never gains what a later grant adds.
import { narrowService } from '../../schemas/allowances.js';
import {
  type Capability,
  type Grant,
  type HttpService,
  type Manifest,
  type ProxyService,
  type RemoteAccess,
  type Service,
  SERVICE_TYPES,
  typeOf,
} from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { forCommand } from '../../schemas/http-rules.js';
import { type Json, same } from '../../schemas/json.js';
import { narrowRemote } from '../../schemas/remote.js';
import type { ServiceAdapter, ServiceContext, Services, SettingsCheck } from '../ports/services.js';

/** A service, with its settings bound. */
export interface BoundService {
  settings?: unknown;
  summary(request: Json): string;
  call(request: Json, context: ServiceContext & SettingsCheck<unknown>): Promise<unknown>;
}

export interface Authority {
  holds(capability: Capability): boolean;
  /** Throws unless the caller may run at all, and holds each of these at this moment. */
  require(...capabilities: Capability[]): void;
  /** Throws unless the caller may use the service at this moment. */
  service(name: string): BoundService;
}

/** An MCP server gets its proxies and secrets when it starts, where other plugins ask the broker each time. */
export interface PluginAuthority extends Authority {
  /** Undefined while a server only lists its tools. */
  command: string | undefined;
  /** The http services that the caller may use at this moment, by name, before they are narrowed for its command. */
  httpServices(): Map<string, HttpService>;
  /** The proxy services that the caller may use at this moment, by name. */
  proxies(): Map<string, ProxyService>;
  /** The secrets that the caller may hold at this moment. */
  secrets(): Grant['secrets'];
  /** Throws unless the caller may still reach its remote server, with all the credentials that it began with. */
  remote(): RemoteAccess;
  requireSharedState(): void;
}

function adapterOf(
  service: Service,
  services: Services,
): { capability: Capability; settings: unknown; adapter: ServiceAdapter<unknown> | undefined } {
  const type = typeOf(service);
  return { capability: SERVICE_TYPES[type], settings: service[type], adapter: services[type] };
}

export function authorityOf(
  manifest: Manifest,
  bound: Grant,
  current: () => Grant,
  services: Services,
  command?: string,
): PluginAuthority {
  const denial = (capability: Capability): string | undefined => {
    if (!manifest.capabilities.includes(capability)) return `${manifest.id} does not request ${capability}`;
    const given = [bound, current()].every((grant) => !grant.disabled && grant.capabilities.includes(capability));
    return given ? undefined : `the grant of ${manifest.id} does not give ${capability}`;
  };
  const require = (...capabilities: Capability[]): void => {
    const found = capabilities.map(denial).find(Boolean);
    if (found) throw new StationError('capability_denied', found);
    if (capabilities.length === 0 && current().disabled)
      throw new StationError('plugin_revoked', `the grant of ${manifest.id} is disabled or gone`);
  };
  const sections = <Type extends 'http' | 'proxy'>(type: Type): Map<string, NonNullable<Service[Type]>> => {
    const now = denial('service-call') ? [] : (current().service_documents ?? []);
    return new Map(
      (bound.service_documents ?? []).flatMap((own) => {
        const kept = now.find((service) => service[type] && service.id === own.id);
        const section = kept && narrowService(own, [kept])[type];
        return section ? [[own.id, section] as const] : [];
      }),
    );
  };
  return {
    command,
    holds: (capability) => denial(capability) === undefined,
    require,
    httpServices: () => sections('http'),
    proxies: () => sections('proxy'),
    secrets: () =>
      Object.fromEntries(
        Object.entries(bound.secrets).filter(([name, source]) => same(source, current().secrets[name])),
      ),
    remote() {
      require();
      const { remote } = bound;
      if (remote && remote.url === manifest.url && same(narrowRemote(remote, [current().remote]), remote))
        return remote;
      throw new StationError(
        'capability_denied',
        `the grant of ${manifest.id} no longer gives its address or a credential for it`,
      );
    },
    requireSharedState() {
      if (current().state !== 'shared')
        throw new StationError('capability_denied', `the grant of ${manifest.id} no longer shares its state`, {
          hint: 'call again',
        });
    },
    service(name) {
      const [own, now] = [bound, current()].map((grant) => grant.service_documents?.find(({ id }) => id === name));
      if (!own || !now)
        throw new StationError('capability_denied', `the grant of ${manifest.id} does not give the service ${name}`);
      const kept = narrowService(own, [now]);
      const { capability, settings, adapter } = adapterOf(
        { ...kept, http: kept.http && forCommand(kept.http, command) },
        services,
      );
      require(capability);
      if (!adapter) throw new StationError('service_unavailable', `there is no real service ${name} here`);
      return {
        settings,
        summary: (request) => adapter.summary(request),
        call: (request, context) => adapter.call(settings, request, context),
      };
    },
  };
}

/** Whether a service of the grant withholds the tool that `command` serves. */
export function isWithheld(grant: Grant, command: string, services: Services): boolean {
  return (grant.service_documents ?? []).some((service) => {
    const { adapter, settings } = adapterOf(service, services);
    return adapter?.withholds?.(settings, command);
  });
}
