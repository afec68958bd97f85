import type { Entries } from './entry.js';

/** Errors of the kernel: admission, calls, effects and the home. */
export const STATION_ERRORS = {
  runtime_unsupported: [
    'no',
    'The manifest names a runtime that Stationmaster does not have.',
    'build the plugin for wasm-component, javascript or native-process',
  ],
  grant_missing: ['no', 'The plugin has no grant.', 'add a Grant for it under grants/ in a reviewed commit'],
  grant_too_narrow: [
    'no',
    'The plugin requests a capability that its grant does not give.',
    'add it to the grant in a reviewed commit, or drop the request',
  ],
  command_taken: ['no', 'Two plugins declare the same command.', 'rename the command in one of them'],
  description_invalid: [
    'no',
    "The plugin's `describe` returned an invalid description.",
    'return { api_version: 1, commands: [{ name }] } from describe',
  ],
  commands_differ: [
    'no',
    'The commands that the artifact describes differ from those in its manifest.',
    'make the list under commands match what describe returns',
  ],
  artifact_damaged: [
    'wait',
    'The stored copy of an artifact is gone or no longer matches its digest.',
    'run `station reconcile` to fetch it again',
  ],
  command_unknown: ['no', 'No serving plugin has this command.', '`station status` shows what serves'],
  command_not_granted: ['no', 'The grant does not list this command.', 'add it to commands in the grant'],
  plugin_revoked: [
    'no',
    'The plugin may not run, because it is revoked, or its grant is disabled or removed.',
    '`station status` shows why',
  ],
  queue_full: [
    'wait',
    'Too many calls are running or queued. This one was not started.',
    'call again later, or with fewer at once',
  ],
  storage_failed: [
    'wait',
    'The disk is full or failing. Nothing that was acknowledged is lost, but a call or an apply that fails so may have had effects outside the station.',
    'free some space; the station recovers by itself',
  ],
  input_invalid: [
    'usage',
    'The input is not JSON, is too large, or nests too deeply.',
    `pass JSON, such as --input '{"text":"hello"}'`,
  ],
  interrupted: [
    'no',
    'The station stopped while the call was running.',
    'edits that it already made are kept; call again if that is safe',
  ],
  capability_denied: [
    'no',
    'The plugin tried something that needs a capability that is not both requested and granted.',
    'request it in the manifest and give it in the grant',
  ],
  budget_exhausted: [
    'no',
    'The call made too many host calls, or transferred too many bytes.',
    'if the call needs that much, raise limits.host_calls or limits.bytes in the grant',
  ],
  service_unknown: ['no', 'The plugin called a service that is not available to it.', 'check the name of the service'],
  request_invalid: ['no', 'The request to a service is malformed.', 'see the docs of the service for what it takes'],
  path_invalid: [
    'no',
    'A workspace path is malformed or leaves the workspace.',
    'use a relative path with / between its parts and no ..',
  ],
  path_conflict: ['no', 'A path would be both a file and a folder.', 'remove the existing file or folder first'],
  file_missing: ['no', 'The workspace has no such file.', 'list the workspace to see what it holds'],
  file_not_text: ['no', 'The file is not UTF-8 text.', 'only text can pass through read'],
  file_too_large: ['no', 'A workspace file is over the size limit.', 'split the file, or leave it out'],
  path_hidden: [
    'no',
    'The environment hides this file from its tools.',
    'if the tools need it, add "!NAME" to workspace.hide in the environment',
  ],
  path_protected: [
    'no',
    'The environment protects this file, so its tools cannot make, change, move or remove it.',
    'if the tools need to, add "!NAME" to workspace.protect in the environment',
  ],
  tool_read_only: [
    'no',
    'A tool that is pinned as read-only tried to change the workspace.',
    'use a tool that is not read-only, or tell the author of the server; for SQLite, take the database out of WAL mode',
  ],
  change_not_undoable: [
    'no',
    'A change to a live folder was refused, because `station undo` could not put it back.',
    'make this change yourself',
  ],
  move_too_large: [
    'no',
    'A tool tried to move a folder with too many entries for the station to check.',
    'move it yourself',
  ],
  file_operation_failed: [
    'no',
    'The file system refused an operation that the station allowed.',
    'the message gives its reason',
  ],
  database_damaged: [
    'wait',
    "The station's database is damaged.",
    'stop the station, check its disk, and restore a backup into a new home',
  ],
  retention_missing: [
    'no',
    'The database is large or its disk is short of room, and station.yaml has no retention.',
    'add `retention: {}` to station.yaml, so that the daemon collects old records, or schedule `station gc`',
  ],
  retention_unmet: [
    'no',
    'The database is larger than its retention allows, or its disk is nearly full.',
    'run `station gc`, remove the allocations that you no longer need, or change retention.max_mib',
  ],
  undo_refused: [
    'no',
    'Some files were not put back, since they have changed since the call or something is in their way.',
    '`station log ID` shows what the call changed; move what is in their way and undo again, or let --force overwrite the later edits',
  ],
  allocation_fenced: [
    'no',
    'The files that a process wrote could not be saved to the allocation. It is unchanged, and refuses calls until it is recovered.',
    'run `station allocation recover`',
  ],
  not_fenced: ['no', 'The allocation needs no recovery.', '`station allocation list` shows which do'],
  allocation_unknown: ['no', 'There is no allocation of this name.', 'the allocation `default` always exists'],
  format_too_new: ['no', 'A newer Stationmaster wrote this home.', 'upgrade Stationmaster; the home is untouched'],
  home_unusable: [
    'no',
    'The home cannot be read or written.',
    'check the path, its permissions and the free space on its disk',
  ],
} as const satisfies Entries;
