import type { Entries } from './entry.js';

/** Faults in the files of a config repo. */
export const CONFIG_ERRORS = {
  artifact_missing: ['wait', 'There is no file where a pin points.', 'commit the artifact, or correct the path'],
  digest_mismatch: [
    'no',
    'The bytes differ from their pin.',
    'if the bytes are the right ones, run `station pin` and commit',
  ],
} as const satisfies Entries;
