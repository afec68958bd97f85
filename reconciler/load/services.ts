// Checks what a schema cannot about a Service, and adds Services to the grants that name them.
import { type Grant, type HttpService, type Service, SERVICE_TYPES, typesOf } from '../../schemas/documents.js';
import { coveredByPatterns } from '../../schemas/http-paths.js';
import type { Fault } from './violations.js';

function normaliseCommands({ commands = {}, methods, paths }: HttpService): Fault[] {
  const isCovered = coveredByPatterns(paths);
  return Object.entries(commands).flatMap(([command, own]) => {
    own.methods &&= [...new Set(own.methods)].sort();
    own.paths &&= [...new Set(own.paths)].sort();
    const beyond = {
      methods: own.methods?.find((method) => !methods.includes(method)),
      paths: own.paths?.find((path) => !isCovered(path)),
    };
    return Object.entries(beyond).flatMap(([key, item]): Fault[] => {
      const message = `${command} is given ${item}, which is not among the ${key} of the Service`;
      const hint = `a command can only narrow a Service: add it to http.${key} too, or drop it here`;
      return item ? [{ code: 'value_invalid', message, path: ['http', 'commands', command, key], hint }] : [];
    });
  });
}

function normaliseHttp(http: HttpService): Fault[] {
  http.methods = [...new Set(http.methods)].sort();
  http.paths = [...new Set(http.paths)].sort();
  const url = URL.canParse(http.origin) ? new URL(http.origin) : undefined;
  // The value is not repeated, since it may hold a password.
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== `${url.origin}/`) {
    const hint = 'write it as https://api.example.com; paths go under paths, and secrets under credential';
    const message = 'an origin is a scheme, a host and a port, and nothing else';
    return [{ code: 'value_invalid', message, path: ['http', 'origin'], hint }];
  }
  http.origin = url.origin;
  return normaliseCommands(http);
}

/** The fields that the station sets, those by which a gateway would choose an unlisted model, and a key, which is no text for git. */
const RESERVED_PARAMETERS = 'model messages tools functions n stream stream_options models fallbacks api_key'.split(
  ' ',
);

function parameterFaults({ model }: Service): Fault[] {
  const hint = 'remove it; models go under models, and the key under key';
  return RESERVED_PARAMETERS.filter((name) => Object.hasOwn(model?.parameters ?? {}, name)).map((name) => ({
    code: 'value_invalid',
    message: `${name} cannot be set as a parameter`,
    path: ['model', 'parameters', name],
    hint,
  }));
}

export function normaliseService(service: Service): Fault[] {
  if (service.proxy)
    service.proxy.hosts = [
      ...new Set(service.proxy.hosts.map((host) => host.toLowerCase().replace(/(?<!:\d+)$/, ':443'))),
    ].sort();
  const [type, second] = typesOf(service);
  if (type && !second) return service.http ? normaliseHttp(service.http) : parameterFaults(service);
  const message = `a Service has exactly one of ${Object.keys(SERVICE_TYPES).join(', ')}`;
  return [{ code: 'value_invalid', message, path: [second ?? 'id'] }];
}

const resolved = new WeakMap<Grant, Grant>();

/** Gives the same object for as long as neither the grant nor its services change. */
export function withServices(grant: Grant, services: Map<string, Service>): Grant {
  if (grant.services.length === 0) return grant;
  const service_documents = grant.services.flatMap((id) => services.get(id) ?? []);
  const known = resolved.get(grant);
  if (known && grant.services.every((_, index) => known.service_documents?.[index] === service_documents[index]))
    return known;
  const fresh = { ...grant, service_documents };
  resolved.set(grant, fresh);
  return fresh;
}
