import type { Entries } from './entry.js';

/** Reasons why a commit or a proposal is not applied. */
export const RECONCILER_ERRORS = {
  history_rewritten: [
    'no',
    'The head does not descend from the last trusted commit, as after a force-push, so it is held until accepted.',
    'restore the branch, or review the head and run `station accept COMMIT`',
  ],
  not_reconciled: ['wait', 'The station has not finished reconciling for the first time.', 'run `station reconcile`'],
  superseded: [
    'wait',
    'A newer commit arrived while this one was being applied.',
    'the next pass takes the newer commit',
  ],
  pass_stopped: [
    'wait',
    'Reconciling was stopped before it finished.',
    '`station reconcile` continues from where it stopped',
  ],
  suspended: ['wait', 'The station is suspended, so proposals wait.', '`station resume` ends the suspension'],
  blackout: [
    'wait',
    'A blackout window is open, so proposals wait.',
    'wait, or change blackout_windows in a reviewed commit',
  ],
  revocation_stands: [
    'wait',
    'A proposal would bring back bytes that were revoked on this station, so it waits.',
    'commit other bytes, or lift the revocation with `station restore PLUGIN`',
  ],
  health_failed: [
    'no',
    'A new generation kept failing its health probe on probation, and was rolled back.',
    'commit a fix or revert; `station retry` tries the same manifest again',
  ],
  unhealthy: [
    'no',
    'A generation keeps failing its health probe, after its probation or because of an outage.',
    'it keeps serving, and is ready again after one successful probe',
  ],
  not_revoked: [
    'no',
    'The plugin has no local revocation to undo.',
    'to enable a plugin that is `disabled` in git, commit that change',
  ],
  not_running: ['no', 'The invocation or run has already ended.', '`station log ID` shows how'],
  commit_unsigned: [
    'no',
    'A commit is not signed by a listed signer, so it and all later commits are held.',
    'review it, then run `station accept COMMIT`',
  ],
  builder_overreach: [
    'no',
    'A builder changed something other than its own plugins, so the commit and all later ones are held.',
    'review it, then run `station accept COMMIT`',
  ],
  artifact_source_denied: [
    'no',
    'The address of an artifact, or of a redirect, is not under artifact_sources.',
    'add its source to station.yaml in a reviewed commit',
  ],
  artifact_unreachable: [
    'wait',
    'An artifact could not be downloaded.',
    'check the address, the network and the login; the station tries again',
  ],
  nothing_held: ['no', 'There is no held commit to accept.', 'run `station reconcile`'],
  commit_unknown: [
    'no',
    'The followed branch has no such commit.',
    'give the id of a commit on the branch, at least 7 digits of it',
  ],
  requirement_unmet: [
    'no',
    'A plugin requires another plugin that is not serving.',
    'get the required plugin serving first',
  ],
  target_kind_unlisted: [
    'no',
    'The contract does not list the target kind of the plugin.',
    'name a contract for this kind in the grant',
  ],
  contract_unsupported: [
    'no',
    'A required verifier does not support the contract, or its proposal schema.',
    'add them to supports in the Verifier, or require another verifier',
  ],
  no_verifier_applies: [
    'no',
    'Every verifier in the contract has a `when_claimed` that the plugin does not claim.',
    'require at least one verifier without when_claimed',
  ],
  verifier_rejected: [
    'no',
    'A required check rejected the proposal.',
    'commit a fix or revert; `station retry` judges the same proposal again',
  ],
  self_judged: [
    'no',
    'One commit changed both a plugin and its judges, and the previous judges reject the plugin.',
    'the judges are the contract, its verifiers, the regression suite and the toolchain; a merge or squash counts as one commit, so use two pull requests',
  ],
  verifier_failed: [
    'wait',
    'A verifier crashed, exceeded a limit, or gave no usable verdict.',
    'fix or replace the verifier; `station reconcile` tries again',
  ],
  report_mismatch: [
    'wait',
    "A verifier's report is missing, duplicated, or does not match the proposal or the verifier.",
    '`station reconcile` verifies the proposal again',
  ],
  proposal_changed: [
    'wait',
    'The proposal no longer matches its hash.',
    '`station reconcile` verifies the proposal again',
  ],
  snapshot_changed: [
    'wait',
    "The station's state changed after the proposal was verified and before it was applied.",
    '`station reconcile` verifies the proposal again',
  ],
  smoke_failed: [
    'no',
    'The installed generation failed its smoke test and was rolled back.',
    'commit a fix or revert; `station retry` tries the same proposal again',
  ],
  proposal_refused: [
    'no',
    'Another plugin in the same proposal was refused.',
    'they land together: fix or revert the other change',
  ],
  proposal_running: ['wait', 'The proposal is still being verified or applied.', 'a later report gives its outcome'],
  proposal_waiting: [
    'wait',
    'Another plugin in the same proposal is waiting.',
    'they land together once the other can',
  ],
  status_unsent: [
    'wait',
    'Status commits are queued because they could not be pushed.',
    'let the station push to its status branch; nothing is lost meanwhile',
  ],
  plugin_unknown: ['no', 'The station has no plugin with this id.', '`station status` lists the plugins'],
} as const satisfies Entries;
