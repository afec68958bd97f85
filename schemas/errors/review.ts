import type { Entries } from './entry.js';

/** Errors of `station plan` and `station verify`. */
export const REVIEW_ERRORS = {
  base_missing: [
    'wait',
    'The checkout lacks the commit or status branch to compare with.',
    'fetch it, or name another with --base',
  ],
  checkout_unreadable: [
    'no',
    'The directory is in no git checkout, or git cannot read it.',
    'check that git is installed, and that `git status` works there',
  ],
  report_unreadable: [
    'no',
    'A status branch has missing or malformed files.',
    'check the branch with `station audit --verify`, or compare with a commit by --base',
  ],
} as const satisfies Entries;
