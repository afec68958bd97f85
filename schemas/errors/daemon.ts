import type { Entries } from './entry.js';

/** Errors of `station serve`. */
export const DAEMON_ERRORS = {
  listen_failed: ['no', 'The daemon cannot listen on this address.', 'name another with --listen; port 0 takes any'],
  secret_unusable: [
    'no',
    'The webhook secret or the notification address cannot be read, or is malformed.',
    'put the value alone in the file or variable, where the user of the daemon can read it',
  ],
} as const satisfies Entries;
