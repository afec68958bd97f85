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
  token_missing: [
    'wait',
    'The variable or file that should hold the git token has none.',
    'provide it, or run `station follow` again to name another',
  ],
  invocation_unknown: ['no', 'There is no invocation of this id.', '`station log` lists the latest'],
  demo_failed: [
    'no',
    'A step of the demo did not end as the story says.',
    'the demo needs git on the PATH; its output shows the step',
  ],
  already_serving: ['no', 'A daemon owns the home.', 'stop `station serve` first'],
  owner_leaving: ['wait', 'The owner of the home is shutting down. The request was not started.', 'try again'],
  owner_lost: ['wait', 'The owner of the home went away before it answered.', '`station log` shows how far it got'],
  owner_differs: ['no', 'Another version of Stationmaster owns the home.', 'restart `station serve`'],
  internal: [
    'wait',
    'Stationmaster met a fault that it has no name for.',
    'try again; if it repeats, report it with this message',
  ],
} as const satisfies Entries;
