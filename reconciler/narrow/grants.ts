// R4. Which grants a commit narrows, whatever else is wrong with that commit.
import type { Grant } from '../../schemas/documents.js';
import { groupBy } from '../../schemas/group.js';
import { same } from '../../schemas/json.js';
import type { Registry } from '../../station/registry/registry.js';
import type { GrantsRead } from '../load/config.js';
import { narrowGrant } from './fields.js';

/** Knows each plugin's runtime, on which its default limits depend. */
export type PluginRuntimes = Pick<Registry, 'runtimeOf'>;

/** Those of the `current` grants that must narrow at once, as they should become. */
export function narrowGrants(
  { documents, complete, services }: GrantsRead,
  current: Grant[],
  runtimes: PluginRuntimes,
): Grant[] {
  const written = groupBy(documents, ({ plugin }) => plugin);
  const withWrittenServices = (grant: Grant): Grant => {
    const service_documents = services.documents.filter(({ id }) => grant.services.includes(id));
    // Deleting a Service removes it from every grant, although a grant that still names it makes the commit invalid.
    const left = services.complete ? service_documents.map(({ id }) => id) : grant.services;
    return { ...grant, services: left, service_documents };
  };
  return current.flatMap((grant) => {
    const own = written.get(grant.plugin);
    if (own?.length === 1 && grant.services.length === 0 && same(own[0], grant)) return [];
    const given = (own ?? (complete ? [] : [grant])).map(withWrittenServices);
    const after = narrowGrant(grant, given, runtimes.runtimeOf(grant.plugin));
    return same(after, grant) ? [] : [after];
  });
}
