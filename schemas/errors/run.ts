import type { Entries } from './entry.js';

/** Errors of agent runs. */
export const RUN_ERRORS = {
  run_unknown: ['no', 'There is no run with this id.', '`station runs` lists the latest'],
  run_not_paused: ['no', 'Only a paused run can be resumed.', '`station runs ID` shows its state'],
  run_paused: [
    'wait',
    'The station stopped during the run.',
    '`station run --resume ID` continues from where it stopped',
  ],
  agent_missing: [
    'no',
    'The environment does not name an agent loop and a model.',
    'add an agent section that names a selected actor-loop plugin and a model service',
  ],
  action_illegal: [
    'no',
    'The loop chose an action that the state of the run does not allow.',
    'fix the loop plugin, or report this to its author',
  ],
  tool_skipped: ['no', 'The step ended before this tool call was made.', 'ask for it again if it is still needed'],
} as const satisfies Entries;
