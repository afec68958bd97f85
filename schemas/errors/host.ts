import type { Entries } from './entry.js';

/** Faults of a home, its owner, the daemon and their upkeep. */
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
    'use one version for a home: stop `station serve`, MCP clients and programs that use the library, then start them again',
  ],
  internal: ['wait', 'Stationmaster hit an unexpected error.', 'try again; if it repeats, report it with this message'],
  listen_failed: ['no', 'The daemon cannot listen on this address.', 'name another with --listen; port 0 takes any'],
  secret_unusable: [
    'no',
    'The webhook secret or the notification address cannot be read, or is malformed.',
    'put the value alone in the file or variable, where the user of the daemon can read it',
  ],
  token_exists: ['no', 'A token already has this name.', 'choose another name, or run station mcp-token revoke first'],
  token_refused: [
    'no',
    "A user's access token is not one that the identity provider has issued for this environment, or it has expired.",
    "sign in again; if that does not help, check `identity` in station.yaml and the daemon's --url",
  ],
  token_unknown: ['no', 'No token has this name.', '`station mcp-token list` shows the existing tokens'],
  ui_unavailable: [
    'no',
    'No daemon serves the web page at an address that is safe for a link.',
    'start `station serve`; if it listens beyond loopback, put TLS in front and give it --url',
  ],
  session_missing: [
    'no',
    'The browser is not signed in to the web page, or its session or link has ended.',
    'sign in again, or get a new link with `station ui`',
  ],
  role_missing: [
    'no',
    'station.yaml does not give this user the role that the request needs.',
    'have the user or one of their groups added under `ui` in station.yaml',
  ],
  view_outdated: [
    'no',
    "A plugin's view was drawn before the plugin was replaced, revoked or removed, so it can no longer act.",
    'draw the view again, once the plugin serves',
  ],
  allocation_changed: ['no', 'The allocation has changed since its diff was shown.', 'review the diff again'],
  allocation_exists: ['no', 'An allocation already has this name.', 'choose another name, or remove it first'],
  allocation_busy: ['wait', 'A call or another command is using the allocation.', 'try again when it has ended'],
  allocation_unapplied: [
    'no',
    'The allocation has changes that were never applied.',
    'apply them, or add --force to drop them',
  ],
  allocation_too_large: [
    'no',
    'An allocation would hold too many files or bytes.',
    'use a smaller directory, list more in .gitignore, or remove files',
  ],
  directory_unusable: [
    'no',
    'A directory cannot be read or written, or is off limits.',
    'check the path and its permissions',
  ],
  apply_refused: [
    'no',
    'A change cannot be applied safely to the directory.',
    'apply the other paths with `station allocation apply NAME PATH...`; for these, undo the edit in the directory, or run `station allocation drop NAME PATH...`',
  ],
  backup_failed: [
    'no',
    'The backup could not be written. No file is ever overwritten.',
    'name a new file in a directory that you can write to',
  ],
  backup_invalid: ['no', 'The backup file is incomplete or damaged.', 'copy it again, or use another backup'],
  home_not_new: [
    'no',
    'A backup can be restored only into a new home.',
    'point --home at a directory that is empty or absent',
  ],
  check_failed: [
    'no',
    '`station doctor` found a problem with this machine or home.',
    '`station doctor` says what to do',
  ],
  check_unanswered: ['wait', 'One of the checks of `station doctor` timed out.', 'run `station doctor` again'],
} as const satisfies Entries;
