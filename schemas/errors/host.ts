import type { Entries } from './entry.js';

/** Faults in how a command was used. */
export const HOST_ERRORS = {
  usage: ['usage', 'The command line is wrong.', 'add --help to see the options and an example'],
  not_following: [
    'no',
    'The home follows no repo.',
    'run `station follow URL --name NAME`, or point --home at another home',
  ],
  already_following: [
    'no',
    'The home already follows another repo, branch, path or name.',
    'use a new home, so that the history of this one stays true',
  ],
  home_busy: ['wait', 'Another process owns the home.', 'try again when it has finished'],
  internal: [
    'wait',
    'Stationmaster met a fault that it has no name for.',
    'try again; if it repeats, report it with this message',
  ],
} as const satisfies Entries;
