// R4. Taking away never waits: what a trusted commit removes from a grant goes first, whatever else is wrong with it.
import { narrowedService } from '../../schemas/allowances.js';
import type { Grant, Service } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { GrantsRead } from '../load/config.js';
import { documentHash } from './judges.js';

/** The items that at least one of `lists` still has. */
function kept<Item>(items: Item[], lists: Item[][]): Item[] {
  return items.filter((item) => lists.some((list) => list.includes(item)));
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
    secrets: Object.fromEntries(
      Object.entries(current.secrets).filter(([name]) => written.some((grant) => Object.hasOwn(grant.secrets, name))),
    ),
    services,
    service_documents:
      services.length > 0
        ? documents?.map((service) =>
            narrowedService(
              service,
              writtenServices.filter(({ id }) => id === service.id),
            ),
          )
        : undefined,
  };
}

/** The grants that must shrink at once, as they should become. */
export function revocations({ documents, complete, services }: GrantsRead, current: Grant[]): Grant[] {
  const written = new Map<string, Grant[]>();
  // Deleting a Service takes it from every grant, though the grants that still name it make the commit invalid.
  const lessDeleted = (grant: Grant): Grant =>
    services.complete ? { ...grant, services: kept(grant.services, [services.documents.map(({ id }) => id)]) } : grant;
  for (const grant of documents) written.set(grant.plugin, [...(written.get(grant.plugin) ?? []), grant]);
  return current.flatMap((grant) => {
    const own = written.get(grant.plugin);
    if (own?.length === 1 && grant.services.length === 0 && documentHash(own[0]) === documentHash(grant)) return [];
    const after = narrowed(grant, (own ?? (complete ? [] : [grant])).map(lessDeleted), services.documents);
    return same(after, grant) ? [] : [after];
  });
}
