import type { Entries } from './entry.js';

/** Faults of the commands that work on a clone: review, propose, audit, fleet and promote. */
export const REVIEW_ERRORS = {
  call_unrecordable: [
    'no',
    'A call cannot be made a regression case.',
    'make the call again with `station invoke`, which always leaves a sample, and record that one',
  ],
  records_incomplete: [
    'no',
    "The station's records do not cover the period, so what looks unused may not be.",
    'give a later --since, or wait; raise retention.record_days if it is shorter than the period',
  ],
  base_missing: [
    'wait',
    'The checkout lacks the commit or status branch to compare with.',
    'fetch it, or name another with --base',
  ],
  checkout_unreadable: [
    'no',
    'The directory is in no git checkout, or git cannot read it.',
    'check that git is installed, and that `git status` works there',
  ],
  report_unreadable: [
    'no',
    'A status branch has missing or malformed files.',
    'check the branch with `station audit --verify`, or compare with a commit by --base',
  ],
  clone_unreadable: [
    'no',
    'The git program could not read the clone.',
    'install git, and run this in a clone of the config repo',
  ],
  status_absent: [
    'no',
    'There is no status branch to read.',
    "fetch them: git fetch origin '+refs/heads/status/*:refs/remotes/origin/status/*', or add the repo of --status-url as a remote",
  ],
  reports_missing: [
    'no',
    'A status branch lacks reports from a time that the question is about, so the answer may be incomplete.',
    'the branch was deleted or wound back; an older clone may still have them',
  ],
  status_unsound: [
    'no',
    'A status branch has a missing or edited commit, or an invalid signature.',
    'do not trust the branch from the first commit named; `station log` on the station shows its own record',
  ],
  fleet_behind: ['wait', 'A station has not reported the commit yet.', 'wait longer, or run `station status` on it'],
  fleet_refused: [
    'no',
    'A station reported the commit, but refused some of its changes.',
    'read README.md on its status branch',
  ],
  promotion_refused: [
    'no',
    'The plugin cannot be promoted with the files as they are.',
    'see docs/reference/stages.md',
  ],
  proposal_empty: [
    'no',
    'The proposal changes nothing.',
    "change the plugin's manifest, artifact or sources, then propose it",
  ],
  proposal_path_refused: [
    'no',
    'A file cannot be included in the proposal.',
    "keep the plugin's manifest in a file of its own, and its artifact and sources in plain files of their own",
  ],
  proposal_unsigned: [
    'no',
    'There is no SSH key that can sign the proposal.',
    'name a private key that ssh-keygen can use, or the public half of one in your agent',
  ],
} as const satisfies Entries;
