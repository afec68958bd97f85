import type { ProxyService } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { clip } from '../../schemas/text.js';
import type { PluginAuthority } from './authority.js';

const withPort = (host: string): string => (/:\d+$/.test(host) ? host : `${host}:443`).toLowerCase();

/** The caller's proxy service that lists `host:port` at this moment. With `only`, no other service will do. */
export function proxyFor(authority: PluginAuthority, target: string, only?: string): [string, ProxyService] {
  authority.require('service-call');
  const found = [...authority.proxies()].find(
    ([name, { hosts }]) => name === (only ?? name) && hosts.some((host) => withPort(host) === withPort(target)),
  );
  if (found) return found;
  throw new StationError('capability_denied', `no proxy service of the grant lists ${clip(target, 300)}`);
}
