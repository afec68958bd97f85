import type { Entries } from './entry.js';

/** Ways in which running or confining an artifact ends badly. */
export const RUNTIME_ERRORS = {
  artifact_invalid: [
    'no',
    'The runtime cannot load the artifact.',
    'see docs/reference/plugins.md for what each runtime accepts',
  ],
  plugin_error: [
    'no',
    'The plugin threw or returned an error.',
    "check the input; if it is right, report this to the plugin's author",
  ],
  plugin_trapped: [
    'no',
    'The plugin crashed.',
    "the message shows how it crashed; check the input and the plugin's settings, or report it to the plugin's author",
  ],
  fuel_exhausted: [
    'no',
    'The call used all its fuel, which is its budget of Wasm instructions.',
    'if the call needs that much, raise limits.fuel in the grant',
  ],
  memory_exhausted: [
    'no',
    'The call exceeded its memory limit.',
    'if the call needs that much, raise limits.memory_mib in the grant',
  ],
  timed_out: [
    'no',
    'The call exceeded its time limit.',
    'if the call needs that long, raise limits.timeout_ms in the grant',
  ],
  station_paused: [
    'wait',
    'A test call timed out while the station itself was paused or overloaded, so it says nothing about the plugin.',
    'the station tries again; check the load on its machine',
  ],
  output_too_large: ['no', 'The output is over the size limit.', 'write large results to the workspace'],
  output_invalid: [
    'no',
    'The output is not JSON, or nests too deeply.',
    "fix the plugin's output, or report this to its author",
  ],
  cancelled: ['no', 'The call was cancelled.', 'edits that it already made stay in its allocation'],
  runtime_failed: [
    'wait',
    'The runtime failed through no fault of the plugin.',
    'try again, and check that the machine has memory to spare',
  ],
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
