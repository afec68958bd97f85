import type { Entries } from './entry.js';

/** Errors of the sandbox and its processes. */
export const SANDBOX_ERRORS = {
  sandbox_unavailable: [
    'wait',
    'This machine cannot sandbox native processes, so none is run.',
    '`station doctor` explains; the other runtimes still work',
  ],
  stop_failed: [
    'no',
    'A process could not be stopped after a call, so it was killed.',
    "call again; if it repeats, report it to the plugin's author",
  ],
  writes_exhausted: [
    'no',
    'A process wrote far more than an allocation can hold.',
    'make the plugin write less, or report this to its author',
  ],
} as const satisfies Entries;
