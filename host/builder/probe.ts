// `builder.probe`: one call to the candidate, in a station that has no real services and is thrown away.
import { cannedServices } from '../../reconciler/verify/canned.js';
import { StationError, type Problem } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import type { Grant } from '../../schemas/documents.js';
import type { Ports } from '../../station/ports.js';
import { Station } from '../../station/station.js';
import { Store } from '../../station/store/store.js';
import { requireBuilt, type Candidate } from './candidate.js';

export async function probe(
  ports: Ports,
  candidate: Candidate,
  grant: Grant | undefined,
  call: { command: string; input: Json; signal: AbortSignal },
): Promise<{ output: unknown; error: Problem | null }> {
  const { manifest, after } = candidate;
  if (!grant) throw new StationError('capability_denied', `${manifest.id} has no grant to run under`);
  const bytes = await requireBuilt(candidate);
  const services = cannedServices(() => ({}));
  const station = new Station(Store.inMemory(), { ...ports, services }, undefined, 'probe');
  try {
    const { artifacts, registry, allocations, invoker } = station;
    artifacts.put(bytes);
    const generation = registry.install(manifest, await station.admit(manifest, grant, call.signal), null);
    registry.switch([{ plugin: manifest.id, to: { generation, grant } }], after.commit);
    const serving = registry.serving(registry.owner(call.command) ?? '');
    if (!serving) throw new StationError('command_unknown', `${manifest.id} has no command ${call.command}`);
    return await allocations.withScratch([], async ({ name }) => {
      const { output, error } = await invoker.start(serving, { ...call, allocation: name, caller: 'probe' }, 'probe')
        .ended;
      return { output, error };
    });
  } finally {
    station.store.close();
  }
}
