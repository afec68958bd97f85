// `builder.probe`: one call to the candidate, in a station that has no real services and is thrown away.
import type { Grant } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import { DisposableStation } from '../../station/disposable.js';
import type { Ports } from '../../station/ports.js';
import { type BuilderCandidate, requireBuilt } from './candidate.js';

export async function probe(
  ports: Ports,
  candidate: BuilderCandidate,
  grant: Grant,
  call: { command: string; input: Json; signal: AbortSignal },
): Promise<{ output: unknown; error: Problem | null }> {
  const { manifest } = candidate;

  const bytes = await requireBuilt(candidate);
  const station = new DisposableStation(ports);
  try {
    station.artifacts.put(bytes);
    station.serve(manifest, grant, await station.admit(manifest, grant, call.signal));
    const { output, error } = await station.probe(station.servingFor(call.command), { ...call, caller: 'probe' });
    return { output, error };
  } finally {
    station.store.close();
  }
}
