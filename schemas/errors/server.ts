import type { Entries } from './entry.js';

/** Faults of MCP servers, and of the packages that they come from. */
export const SERVER_ERRORS = {
  server_misdeclared: [
    'no',
    'A manifest’s `run`, `tools` and `commands`, or its grant’s `secrets`, do not fit its runtime or each other.',
    '`station add` and `station pin` write them for an mcp-stdio server; other runtimes take none',
  ],
  tools_differ: [
    'no',
    "An MCP server's tools, descriptions or schemas differ from those pinned in its manifest.",
    'if the change is meant, run `station add` on the server again and review the difference',
  ],
  npm_unusable: [
    'no',
    'There is no npm on the PATH, or it is too old to refuse dependencies from outside the registry.',
    'run `npm install --global npm@11`',
  ],
  install_failed: ['no', 'npm could not install the package.', "check the name, the version and npm's settings"],
  dependency_refused: [
    'no',
    'The package depends on a git repository, a file or a URL, which can run scripts as it installs.',
    'if you trust it, install it into a folder yourself, and add that folder',
  ],
  program_unknown: ['no', 'The package or folder does not name one program to start.', 'give --command'],
  bump_unfinished: [
    'no',
    'The package named in a manifest differs from the one in its archive.',
    'run `station pin`, review what it changed, and commit',
  ],
} as const satisfies Entries;
