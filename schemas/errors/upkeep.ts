import type { Entries } from './entry.js';

/** Errors of the commands for allocations, backups and the doctor. */
export const UPKEEP_ERRORS = {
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
    'put those files back or move them aside, or remove them from the allocation; then apply again',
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
