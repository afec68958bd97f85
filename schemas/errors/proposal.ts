import type { Entries } from './entry.js';

/** Why a proposal cannot be created. */
export const PROPOSAL_ERRORS = {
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
