import type { Entries } from './entry.js';

/** Refusals by `audit`, `fleet` and `promote`. */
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
    'A status branch has a gap, an edit or a signature that does not hold.',
    'trust nothing from the first commit named onwards; `station log` on the station has its own record',
  ],
  fleet_behind: ['wait', 'A station has not reported the commit yet.', 'wait longer, or run `station status` on it'],
  fleet_refused: [
    'no',
    'A station reported the commit, and refused some of it.',
    'read README.md on its status branch',
  ],
  promotion_refused: ['no', 'The plugin cannot be promoted as the files stand.', 'see docs/stages.md'],
} as const satisfies Entries;
