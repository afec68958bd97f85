// What a plugin could have used throughout a period, and did not. What it was given later has had no fair chance, and stays.
import { listedIn } from '../../../schemas/allowances.js';
import {
  type Capability,
  type Case,
  type Grant,
  type Manifest,
  RESOLVE,
  type Service,
  SERVICE_TYPES,
  typeOf,
} from '../../../schemas/documents.js';
import { coveredByHosts } from '../../../schemas/hosts.js';
import { allowedByPatterns } from '../../../schemas/http-paths.js';
import { isProcess } from '../../../schemas/limits.js';
import type { ServiceUse, Usage } from '../../home/usage.js';

interface Documents {
  manifest: Manifest;
  grant: Grant;
}

export interface UnusedList {
  service: Service;
  section: 'http' | 'proxy';
  key: 'methods' | 'paths' | 'hosts';
  items: string[];
}

export interface Unused {
  commands: string[];
  capabilities: Capability[];
  services: string[];
  lists: UnusedList[];
}

export const commandsOf = ({ manifest, grant }: Documents): string[] => grant.commands ?? manifest.commands;

function unusedLists(service: Service, before: Service | undefined, uses: ServiceUse[]): UnusedList[] {
  const list = (
    section: UnusedList['section'],
    key: UnusedList['key'],
    field: 'method' | 'path' | 'host',
    allowedBy: (items: string[]) => (used: string) => boolean,
  ): UnusedList[] => {
    const [now = [], was = []] = [service, before].map(
      (one) => Reflect.get(one?.[section] ?? {}, key) as string[] | undefined,
    );
    const used = uses.flatMap((use) => use[field] ?? []);
    const items = now.filter((item) => was.includes(item) && !used.some(allowedBy([item])));
    return items.length > 0 ? [{ service, section, key, items }] : [];
  };
  // A command's own lists must stay within those of the Service.
  if (service.http?.commands) return [];
  // A regression case uses a Service without showing how.
  if (uses.some(({ method, host }) => (method ?? host) === undefined)) return [];
  return [
    ...list('http', 'methods', 'method', listedIn),
    ...list('http', 'paths', 'path', allowedByPatterns),
    ...list('proxy', 'hosts', 'host', coveredByHosts),
  ];
}

/** The gate runs a plugin's regression cases under its grant, so what they show a need for counts as used. */
export function withCases({ commands, files, services }: Usage, cases: Case[]): Usage {
  const isFilled = (map: object | undefined): boolean => Object.keys(map ?? {}).length > 0;
  return {
    commands,
    files: new Set([
      ...files,
      ...(cases.some((one) => isFilled(one.files)) ? ['read'] : []),
      ...(cases.some(({ expect }) => isFilled(expect.files)) ? ['write'] : []),
    ]),
    services: [...services, ...cases.flatMap((one) => Object.keys(one.services ?? {}).map((service) => ({ service })))],
  };
}

/** `isShared` tells of a Service that another plugin holds too, whose own lists therefore stay. */
export function unusedBy(
  now: Documents,
  start: Documents,
  usage: Usage,
  isShared: (service: string) => boolean,
): Unused {
  const { manifest, grant } = now;
  const usesOf = (id: string): ServiceUse[] => usage.services.filter(({ service }) => service === id);
  const held = grant.service_documents ?? [];
  // A server may not start without the placeholder of such a credential.
  const isDropped = ({ id, http }: Service): boolean =>
    start.grant.services.includes(id) && usesOf(id).length === 0 && !http?.credential?.variable;
  const kept = held.filter((service) => !isDropped(service));
  // A program can look at files without opening them, which leaves no record.
  const hasProgram = isProcess(manifest.runtime) || kept.some(({ toolchain, acp }) => toolchain ?? acp);
  // A health probe's record is kept only if it fails or calls a service.
  const hasProbe = manifest.health !== undefined;
  const needs = (capability: Capability): boolean =>
    kept.some((service) => SERVICE_TYPES[typeOf(service)] === capability);
  const used: Record<Capability, boolean> = {
    'workspace-read': hasProgram || hasProbe || usage.files.has('read') || usage.files.has('list'),
    'workspace-write': hasProbe || ['write', 'remove', 'move'].some((kind) => usage.files.has(kind)),
    'service-call': needs('service-call'),
    'toolchain-use': needs('toolchain-use'),
    // A server lists other tools to a client that offers these.
    elicitation: true,
    sampling: true,
  };
  const wasGiven = (command: string): boolean =>
    commandsOf(start).includes(command) && start.manifest.commands.includes(command);
  return {
    // The hooks and tool gates of a plugin with `resolve` are called only when something happens.
    commands: manifest.commands.includes(RESOLVE)
      ? []
      : commandsOf(now).filter(
          (command) => wasGiven(command) && !usage.commands.has(command) && command !== manifest.health?.command,
        ),
    capabilities: grant.capabilities.filter((one) => start.grant.capabilities.includes(one) && !used[one]),
    services: held.filter(isDropped).map(({ id }) => id),
    lists: kept
      .filter(({ id }) => !isShared(id))
      .flatMap((service) =>
        unusedLists(
          service,
          start.grant.service_documents?.find(({ id }) => id === service.id),
          usesOf(service.id),
        ),
      ),
  };
}
