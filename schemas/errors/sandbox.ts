import type { Entries } from './entry.js';

/** Faults of confined processes, and of what confines them. */
export const SANDBOX_ERRORS = {
  sandbox_unavailable: [
    'wait',
    'This machine cannot confine a native process, so none runs.',
    '`station doctor` explains; the other runtimes still work',
  ],
  stop_failed: [
    'no',
    'A process could not be stopped after a call, so it was killed.',
    'tell the author of the plugin',
  ],
  writes_exhausted: ['no', 'A process wrote far more than an allocation can hold.', 'tell the author of the plugin'],
} as const satisfies Entries;
