import type { Entries } from './entry.js';

/** Faults between a station and its remote. */
export const GIT_ERRORS = {
  remote_unreachable: [
    'wait',
    'The git remote did not answer.',
    'check the address and the network; what serves keeps serving',
  ],
} as const satisfies Entries;
