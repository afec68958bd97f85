import { sha256 } from '../../schemas/digest.js';
import type { Contract, Grant, Manifest, Requirement, Service, Suite, Verifier } from '../../schemas/documents.js';
import type { Config } from '../load/config.js';
import { documentHash } from '../load/document-hash.js';
import { toolchainOf } from '../load/source.js';

/** A plugin's contract, the Verifier documents that the contract names, its regression suite, and the toolchain of its source. */
export interface Judges {
  hash: string;
  contract: Contract;
  verifiers: Verifier[];
  suite: Suite | null;
  toolchain?: Service;
}

function resolved<Found>(documents: Map<string, Found>, id: string): Found {
  const found = documents.get(id);
  if (!found) throw new Error(`a loaded config refers to ${id}, which it does not hold`);
  return found;
}

const judgeSets = new WeakMap<Config, Map<Contract | Suite, Judges>>();

/** The same judges, with another toolchain or none. */
export function withToolchain(
  { contract, verifiers, suite }: Omit<Judges, 'hash'>,
  toolchain: Service | undefined,
): Judges {
  const hash = sha256([contract, ...verifiers, suite, ...(toolchain ? [toolchain] : [])].map(documentHash).join());
  return { hash, contract, verifiers, suite, ...(toolchain && { toolchain }) };
}

/** Without `plugin`: the judges of a plugin that has no grant, suite or source. */
export function judgesOf(config: Config, plugin = ''): Judges {
  const contract = resolved(config.contracts, config.grants.get(plugin)?.contract ?? config.station.default_contract);
  const suite = config.suites.get(plugin) ?? null;
  const known = judgeSets.get(config) ?? new Map<Contract | Suite, Judges>();
  let judges = known.get(suite ?? contract);
  if (!judges) {
    const verifiers = contract.required_verifiers.map(({ id }) => resolved(config.verifiers, id));
    judges = withToolchain({ contract, verifiers, suite }, undefined);
    judgeSets.set(config, known.set(suite ?? contract, judges));
  }
  const manifest = config.plugins.get(plugin);
  const toolchain = manifest && toolchainOf(config, manifest);
  return toolchain ? withToolchain(judges, toolchain) : judges;
}

export interface RequiredVerifier {
  requirement: Requirement;
  verifier: Verifier;
}

/** The verifiers that must report on this manifest. */
export function requiredVerifiers({ contract, verifiers }: Judges, manifest: Manifest): RequiredVerifier[] {
  const byId = new Map(verifiers.map((one) => [one.id, one]));
  return contract.required_verifiers
    .filter(({ when_claimed }) => when_claimed === undefined || manifest.claims.includes(when_claimed))
    .map((requirement) => ({ requirement, verifier: resolved(byId, requirement.id) }));
}

const keys = new WeakMap<Manifest, { grant: Grant | null; judges: string; key: string }>();

/** R10. Identifies a manifest, a grant and their judges. What passed once under this key need not be verified again. */
export function approvalKey(manifest: Manifest, grant: Grant | null, { hash: judges }: Judges): string {
  const known = keys.get(manifest);
  if (known?.grant === grant && known.judges === judges) return known.key;
  const key = sha256([documentHash(manifest), documentHash(grant), judges].join());
  keys.set(manifest, { grant, judges, key });
  return key;
}
