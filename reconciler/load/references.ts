import type { Contract, Document } from '../../schemas/documents.js';
import { problem, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Catalog } from './catalog.js';
import { KIND_NAMES, KINDS, type Kind } from './kinds.js';
import { suggest } from './suggest.js';

interface Reference {
  path: string[];
  /** A document of any of these kinds will do. */
  kinds: [Kind, ...Kind[]];
  id: string;
}

/** The references of a field that holds one id, a set of them, or nothing. */
function named(kind: Kind, path: string[], ids: string | string[] = []): Reference[] {
  return [ids].flat().map((id) => ({ path: id === ids ? path : [...path, id], kinds: [kind], id }));
}

function referencesOf(document: Document): Reference[] {
  switch (document.kind) {
    case 'Station':
      return named('CapabilityContract', ['default_contract'], document.default_contract);
    case 'Plugin':
      return [
        ...named('Plugin', ['requires'], document.requires),
        ...named('Service', ['source', 'toolchain'], document.source?.toolchain),
      ];
    case 'Grant':
      return [
        ...named('CapabilityContract', ['contract'], document.contract),
        ...named('Service', ['services'], document.services),
      ];
    case 'CapabilityContract':
      return document.required_verifiers.flatMap(({ id }) => named('Verifier', ['required_verifiers', id, 'id'], id));
    case 'RegressionSuite':
      return [{ path: ['plugin'], kinds: ['Plugin', 'Grant'], id: document.plugin }];
    // The resolver checks what an environment selects, so that a wrong id refuses only its own proposal.
    case 'Environment':
      return named('Service', ['agent', 'model'], document.agent?.model);
    case 'Service':
      return named('CapabilityContract', ['builder', 'contract'], document.builder?.contract);
    case 'Verifier':
      return [];
  }
}

function versionProblems(catalog: Catalog, contract: Contract): DanglingReference[] {
  return contract.required_verifiers.flatMap(({ id, version }) => {
    const verifier = catalog.all('Verifier').get(id);
    if (!verifier || verifier.version === version) return [];
    const message = `${contract.id} requires ${id} ${version}, but that Verifier is at ${verifier.version}`;
    const place = catalog.locate(contract, 'required_verifiers', id, 'version');
    const hint = 'change the two versions in one commit';
    return { problem: problem('reference_dangling', message, { ...place, hint }) };
  });
}

export interface DanglingReference {
  problem: Problem;
  /** The plugin that is missing, if it is one. */
  plugin?: string;
}

/** Whether the catalog has all that the document refers to. */
export function resolves(catalog: Catalog, document: Document): boolean {
  return referencesOf(document).every(({ kinds, id }) => kinds.some((kind) => catalog.all(kind).has(id)));
}

/** Each reference to a document that the catalog `lacks`. */
export function danglingReferences(catalog: Catalog, lacks: Catalog['lacks']): DanglingReference[] {
  const found: DanglingReference[] = [];
  for (const document of KIND_NAMES.flatMap((kind) => [...catalog.all(kind).values()]))
    for (const { path, kinds, id } of referencesOf(document)) {
      if (!kinds.every((kind) => lacks(kind, id))) continue;
      // A suggestion reads every id, which must not happen once for each of many thousand plugins.
      const near = found.length < LIMITS.problems_per_file ? suggest(id, catalog.all(kinds[0]).keys()) : undefined;
      const hint = near ? `did you mean ${near}?` : `add it to ${KINDS[kinds[0]].home}/, or correct the name`;
      const message = `${path[0]} names ${id}, but there is no such ${kinds.join(' or ')}`;
      const dangling = problem('reference_dangling', message, { ...catalog.locate(document, ...path), hint });
      found.push({ problem: dangling, plugin: kinds[0] === 'Plugin' ? id : undefined });
    }
  const contracts = [...catalog.all('CapabilityContract').values()];
  return [...found, ...contracts.flatMap((contract) => versionProblems(catalog, contract))];
}
