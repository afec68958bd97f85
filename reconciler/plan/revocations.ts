// R4. Taking away never waits: what a trusted commit removes from a grant goes first, whatever else is wrong with it.
import type { Grant, Service } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { GrantsRead } from '../load/config.js';

/** The items that at least one of `lists` still has. */
function kept<Item>(items: Item[], lists: Item[][]): Item[] {
  return items.filter((item) => lists.some((list) => list.includes(item)));
}

/** What a service allows is authority too. */
function narrowedService(current: Service, written: Service[]): Service {
  const { http } = current;
  const sections = written.flatMap((service) => (service.id === current.id && service.http) || []);
  if (!http || sections.length === 0) return current;
  const methods = kept(
    http.methods,
    sections.map((section) => section.methods),
  );
  const paths = kept(
    http.paths,
    sections.map((section) => section.paths),
  );
  return { ...current, http: { ...http, methods, paths } };
}

function narrowedCommands({ commands }: Grant, written: Grant[]): string[] | undefined {
  const lists = written.flatMap((grant) => (grant.commands ? [grant.commands] : []));
  if (written.length === 0 || lists.length < written.length) return commands;
  return kept(commands ?? [...new Set(lists.flat())].sort(), lists);
}

/**
 * `current`, less what `written` no longer gives. It never gains anything. `written` has one grant in a valid config.
 * Where a mistake left several, only what all of them take away is sure to be meant.
 */
export function narrowed(current: Grant, written: Grant[], writtenServices: Service[]): Grant {
  const services = kept(
    current.services,
    written.map((grant) => grant.services),
  );
  const documents = current.service_documents?.filter(({ id }) => services.includes(id));
  return {
    ...current,
    disabled: current.disabled || written.every((grant) => grant.disabled),
    capabilities: kept(
      current.capabilities,
      written.map((grant) => grant.capabilities),
    ),
    commands: narrowedCommands(current, written),
    services,
    service_documents:
      services.length > 0 ? documents?.map((service) => narrowedService(service, writtenServices)) : undefined,
  };
}

/** The grants that must shrink at once, as they should become. */
export function revocations({ documents, services, complete }: GrantsRead, current: Grant[]): Grant[] {
  const written = new Map<string, Grant[]>();
  for (const grant of documents) written.set(grant.plugin, [...(written.get(grant.plugin) ?? []), grant]);
  return current.flatMap((grant) => {
    const after = narrowed(grant, written.get(grant.plugin) ?? (complete ? [] : [grant]), services);
    return same(after, grant) ? [] : [after];
  });
}
