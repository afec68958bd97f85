import type { Contract, Grant, Manifest, StationDocument, Suite, Verifier } from './generated/types.js';

export type * from './generated/types.js';

/** Any document of a config repo, after loading: defaults filled in, sets sorted, digests bare and lower-case. */
export type Document = StationDocument | Manifest | Grant | Contract | Verifier | Suite;
