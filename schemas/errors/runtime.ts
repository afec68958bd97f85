import type { Entries } from './entry.js';

/** Ways in which running an artifact ends badly. */
export const RUNTIME_ERRORS = {
  artifact_invalid: [
    'no',
    'The runtime cannot load the artifact.',
    'see docs/plugins.md for what each runtime accepts',
  ],
  plugin_error: [
    'no',
    'The plugin threw or returned an error.',
    'check the input; otherwise tell the author of the plugin',
  ],
  plugin_trapped: ['no', 'The plugin crashed.', 'tell the author of the plugin'],
  fuel_exhausted: ['no', 'The call used all its fuel.', 'if the work is honest, raise limits.fuel in the grant'],
  memory_exhausted: [
    'no',
    'The call used all its memory.',
    'if the work is honest, raise limits.memory_mib in the grant',
  ],
  timed_out: ['no', 'The call used all its time.', 'if the work is honest, raise limits.timeout_ms in the grant'],
  station_paused: [
    'wait',
    'A test call timed out while the station itself was paused or overloaded, so it says nothing about the plugin.',
    'the station tries again; check the load on its machine',
  ],
  output_too_large: ['no', 'The output is over the size limit.', 'write large results to the workspace'],
  output_invalid: ['no', 'The output is not JSON, or nests too deeply.', 'tell the author of the plugin'],
  cancelled: ['no', 'The call was cancelled.', 'edits that it made stay in its allocation'],
  runtime_failed: [
    'wait',
    'The runtime failed through no fault of the plugin.',
    'try again, and check that the machine has memory to spare',
  ],
} as const satisfies Entries;
