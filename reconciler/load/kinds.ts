// The one table of document kinds: where each lives, what checks it, and which of its spellings mean the same.
import type { Document } from '../../schemas/documents.js';
import {
  isContract,
  isGrant,
  isManifest,
  isService,
  isStationDocument,
  isSuite,
  isVerifier,
  isWrittenEnvironment,
  type Validator,
} from '../../schemas/generated/validators.js';

export type Kind = Document['kind'];
export type DocumentOf<K extends Kind> = Extract<Document, { kind: K }>;

interface KindRules<D> {
  /** Its folder, or the one file of a kind that has no folder. */
  home: string;
  validate: Validator<D>;
  /** The key that tells it from others of its kind. */
  identity: keyof D;
  /** The lists in which neither order nor repetition counts. */
  sets: (keyof D)[];
}

export const KINDS = {
  Station: { home: 'station.yaml', validate: isStationDocument, identity: 'kind', sets: [] },
  Plugin: {
    home: 'plugins',
    validate: isManifest,
    identity: 'id',
    sets: ['commands', 'capabilities', 'requires', 'claims'],
  },
  Grant: { home: 'grants', validate: isGrant, identity: 'plugin', sets: ['commands', 'capabilities', 'services'] },
  CapabilityContract: { home: 'contracts', validate: isContract, identity: 'id', sets: ['target_kinds'] },
  Verifier: { home: 'verifiers', validate: isVerifier, identity: 'id', sets: ['supports'] },
  RegressionSuite: { home: 'regressions', validate: isSuite, identity: 'plugin', sets: [] },
  Service: { home: 'services', validate: isService, identity: 'id', sets: [] },
  Environment: { home: 'environments', validate: isWrittenEnvironment, identity: 'id', sets: ['tools'] },
} satisfies { [K in Kind]: KindRules<DocumentOf<K>> };

export const KIND_NAMES = Object.keys(KINDS) as Kind[];

export function isKind(name: unknown): name is Kind {
  return typeof name === 'string' && Object.hasOwn(KINDS, name);
}

export function identityOf(document: Document): string {
  return String(Reflect.get(document, KINDS[document.kind].identity));
}

/** The folders of the documents that give authority or judge a plugin. */
export const OPERATOR_FOLDERS = KIND_NAMES.filter((kind) => kind !== 'Station' && kind !== 'Plugin').map(
  (kind) => KINDS[kind].home,
);
