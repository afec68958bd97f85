import type { Entries } from './entry.js';

/** Errors in how a command was used. */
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
    'use a new home, so that this one keeps the history of a single station',
  ],
  home_busy: ['wait', 'Another process has locked the home.', 'try again when it has finished'],
  token_missing: [
    'wait',
    'The variable or file for the git token is missing or empty.',
    'provide it, or run `station follow` again to name another',
  ],
  invocation_unknown: ['no', 'There is no invocation with this id.', '`station log` lists the latest'],
  demo_failed: [
    'no',
    'A step of the demo did not have the expected result.',
    'the demo needs git on the PATH; its output shows the step',
  ],
  already_serving: ['no', 'A daemon is already running in this home.', 'stop `station serve` first'],
  owner_leaving: ['wait', 'The process that owns the home is shutting down. The request was not started.', 'try again'],
  owner_lost: [
    'wait',
    'The process that owns the home exited or disconnected before it answered.',
    '`station log` shows how far it got',
  ],
  owner_differs: [
    'no',
    'The process that owns the home runs another version of Stationmaster.',
    'restart `station serve`',
  ],
  internal: ['wait', 'Stationmaster hit an unexpected error.', 'try again; if it repeats, report it with this message'],
} as const satisfies Entries;
