import { hashOf } from '../../schemas/digest.js';
import type { Contract, Grant, Manifest, Requirement, Suite, Verifier } from '../../schemas/documents.js';
import type { Config } from '../load/config.js';

/** A plugin's contract, the whole Verifier documents that it names, and the plugin's regression suite. */
export interface Judges {
  hash: string;
  contract: Contract;
  verifiers: Verifier[];
  suite: Suite | null;
}

const hashes = new WeakMap<object, string>();

/** Loaded documents never change, and one commit shares most of them with the next, so each is hashed once. */
export function documentHash(document: object | null | undefined): string {
  if (!document) return '';
  let hash = hashes.get(document);
  if (!hash) hashes.set(document, (hash = hashOf(document)));
  return hash;
}

function resolved<Found>(documents: Map<string, Found>, id: string): Found {
  const found = documents.get(id);
  if (!found) throw new Error(`a loaded config refers to ${id}, which it does not hold`);
  return found;
}

/** Without `plugin`: the judges of a plugin that has neither grant nor suite. */
export function judgesOf(config: Config, plugin = ''): Judges {
  const contract = resolved(config.contracts, config.grants.get(plugin)?.contract ?? config.station.default_contract);
  const verifiers = contract.required_verifiers.map(({ id }) => resolved(config.verifiers, id));
  const suite = config.suites.get(plugin) ?? null;
  return { hash: hashOf([contract, ...verifiers, suite].map(documentHash)), contract, verifiers, suite };
}

export interface Seat {
  requirement: Requirement;
  verifier: Verifier;
}

/** The verifiers that must report on this manifest. */
export function seats({ contract, verifiers }: Judges, manifest: Manifest): Seat[] {
  return contract.required_verifiers
    .filter(({ when_claimed }) => when_claimed === undefined || manifest.claims.includes(when_claimed))
    .map((requirement) => ({
      requirement,
      verifier: resolved(new Map(verifiers.map((one) => [one.id, one])), requirement.id),
    }));
}

/** R10. Names a manifest and grant before a set of judges: what passed once under this key need not be verified again. */
export function approvalKey(manifest: Manifest, grant: Grant | null, judges: Judges): string {
  return hashOf([documentHash(manifest), documentHash(grant), judges.hash]);
}
