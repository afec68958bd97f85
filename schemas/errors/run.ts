import type { Entries } from './entry.js';

/** Faults of agent runs. */
export const RUN_ERRORS = {
  run_unknown: ['no', 'There is no run of this id.', '`station runs` lists the latest'],
  run_not_paused: ['no', 'Only a paused run can be resumed.', '`station runs ID` shows its state'],
  run_paused: [
    'wait',
    'The station stopped while the run was going on.',
    '`station run --resume ID` goes on from where it was',
  ],
  agent_missing: [
    'no',
    'The environment has no loop and model to run with.',
    'add an agent section that names a selected actor-loop plugin and a model service',
  ],
  action_illegal: [
    'no',
    'The loop chose an action that the state of the run does not allow.',
    'tell the author of the loop',
  ],
  tool_skipped: ['no', 'The step ended before this tool call was made.', 'ask for it again if it is still needed'],
} as const satisfies Entries;
