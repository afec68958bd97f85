import type { Entries } from './entry.js';

/** Errors of `audit`, `fleet` and `promote`. */
export const AUDIT_ERRORS = {
  clone_unreadable: [
    'no',
    'The git program could not read the clone.',
    'install git, and run this in a clone of the config repo',
  ],
  status_absent: [
    'no',
    'There is no status branch to read.',
    "fetch them: git fetch origin '+refs/heads/status/*:refs/remotes/origin/status/*'",
  ],
  status_unsound: [
    'no',
    'A status branch has a missing or edited commit, or an invalid signature.',
    'do not trust the branch from the first commit named; `station log` on the station shows its own record',
  ],
  fleet_behind: ['wait', 'A station has not reported the commit yet.', 'wait longer, or run `station status` on it'],
  fleet_refused: [
    'no',
    'A station reported the commit, but refused some of its changes.',
    'read README.md on its status branch',
  ],
  promotion_refused: [
    'no',
    'The plugin cannot be promoted with the files as they are.',
    'see docs/reference/stages.md',
  ],
} as const satisfies Entries;
