import type { Entries } from './entry.js';

/** Faults of the services that act for plugins. */
export const SERVICE_ERRORS = {
  secret_missing: [
    'wait',
    'The file or variable that should hold a secret has none.',
    'provide it on the station; a file needs no restart',
  ],
  service_unavailable: [
    'no',
    'A service was called where there are no real services.',
    'give the regression case its answers under services',
  ],
} as const satisfies Entries;
