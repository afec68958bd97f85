import type { Entries } from './entry.js';

/** Faults of environments, and of the runs in them. */
export const ENVIRONMENT_ERRORS = {
  environment_unknown: ['no', 'The station serves no environment with this id.', '`station status` lists them'],
  selection_unknown: [
    'no',
    'An environment selects a plugin that is not serving.',
    'correct the id, or get that plugin serving',
  ],
  selection_repeated: ['no', 'An environment selects a plugin twice.', 'list it once'],
  config_invalid: [
    'no',
    'A plugin rejects its config section, or takes no config.',
    'correct the section in the Environment',
  ],
  dependency_missing: ['no', 'A selected plugin requires one that is not selected.', 'select that one too'],
  dependency_cycle: ['no', 'The requirements of the selected plugins form a cycle.', 'drop one of the requirements'],
  contribution_invalid: [
    'no',
    "A plugin's `resolve` returned an invalid value, or one that names a command that the plugin lacks.",
    "fix the plugin's resolve, or report this to its author",
  ],
  bound_exceeded: [
    'no',
    'A plugin contributes something that the `bound` in its manifest does not allow.',
    'widen bound in its manifest, in a reviewed commit',
  ],
  intercept_not_granted: [
    'no',
    'A plugin contributes a hook, tool gate or guard without intercepts in its grant.',
    'add `intercepts: true` to its grant in a reviewed commit',
  ],
  tool_repeated: [
    'no',
    'Two tools of an environment have the same name, or names that a client cannot tell apart.',
    'rename one, or select only one of the plugins',
  ],
  action_repeated: [
    'no',
    'Two plugins of an environment declare the same action kind.',
    'select only one of the plugins',
  ],
  tool_unknown: [
    'no',
    'The environment has no such tool, or does not let callers use it.',
    'list the tools of the environment again',
  ],
  rate_limited: [
    'wait',
    'The caller has made as many calls in the last minute as the environment allows.',
    'wait, or raise calls_per_minute in the environment',
  ],
  tool_blocked: ['no', 'A tool gate blocked the call, or failed.', 'the message gives the reason'],
  approval_denied: ['no', 'An operator denied the call, or nobody answered in time.', 'the message gives the reason'],
  approval_unknown: ['no', 'No call with this id is waiting for approval.', '`station approvals` lists those that do'],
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
