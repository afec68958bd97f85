import { same } from '../../schemas/json.js';
import type { SampledContracts } from '../../station/samples/samples.js';
import type { Station } from '../../station/station.js';
import type { Config } from '../load/config.js';

/** K12. Tells the kernel whose calls to sample. Samples that it already has stay, since earlier judges may need them (R6). */
export function applySampling({ samples }: Station, { station, contracts, verifiers }: Config): void {
  const claims = [...contracts.values()].flatMap((contract) =>
    contract.required_verifiers
      .filter(({ id }) => verifiers.get(id)?.uses_samples)
      .map(({ when_claimed = null }): SampledContracts['claims'][number] => [contract.id, when_claimed]),
  );
  const wanted = claims.length > 0 ? { default_contract: station.default_contract, claims } : undefined;
  if (same(wanted, samples.contracts.get())) return;
  if (wanted) samples.contracts.set(wanted);
  else samples.contracts.clear();
}
