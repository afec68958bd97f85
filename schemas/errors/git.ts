import type { Entries } from './entry.js';

/** Errors between a station and its remote. */
export const GIT_ERRORS = {
  remote_invalid: [
    'usage',
    'The address is not a valid git remote.',
    'give the path of a repo, or a file://, http(s):// or ssh address',
  ],
  remote_has_credentials: [
    'usage',
    'The address holds credentials, which would be stored and shown with it.',
    'leave them out, and give the token by --token-env or --token-file, or in STATION_GIT_TOKEN; for --status-url, by --status-token-env or --status-token-file',
  ],
  name_taken: [
    'no',
    'Another station reports under this name.',
    'if this station replaces that one, run `station follow` again with --adopt; otherwise follow under another name, in a new home',
  ],
  remote_unreachable: [
    'wait',
    'The git remote did not answer.',
    'check the address and the network; installed plugins keep serving',
  ],
  remote_unsupported: [
    'no',
    'The repo is a shallow clone, or uses SHA-256 object ids.',
    "follow a full clone in git's default object format",
  ],
  credentials_refused: [
    'wait',
    'The git remote wants a token, or does not accept the one it was given.',
    'give a current token with access to the repo by --token-env or --token-file, or in STATION_GIT_TOKEN; for --status-url, by --status-token-env or --status-token-file',
  ],
  branch_missing: ['wait', 'The remote has no such branch.', 'push the branch, or name another with --branch'],
  push_refused: [
    'wait',
    'The remote did not accept the status commits.',
    'let the station write to its status branch; the commits stay queued until then',
  ],
  commit_missing: [
    'wait',
    'A git object that was being read is no longer on the followed branch.',
    'run `station reconcile` to read the branch as it is now',
  ],
  mirror_unusable: [
    'wait',
    "The station's git mirror cannot be written.",
    'check the permissions of the home and the free space on its disk',
  ],
  tree_invalid: [
    'no',
    'A folder in the commit is malformed, or holds too many entries.',
    'run `git fsck` on the repo, and keep only config in the folders that the station reads',
  ],
} as const satisfies Entries;
