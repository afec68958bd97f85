import type { Entries } from './entry.js';

/** Faults of MCP servers, and of the packages that they come from. */
export const SERVER_ERRORS = {
  server_misdeclared: [
    'no',
    'A manifest’s `run`, `tools`, `server` and `commands`, or its grant’s `secrets`, do not fit its runtime or each other.',
    '`station add plugin:ID` writes them anew for an MCP server; other runtimes take none',
  ],
  tools_differ: [
    'no',
    'What an MCP server says of its tools, its prompts or itself differs from what its manifest pins.',
    "if the change is meant, run `station add plugin:ID` with the server's id, and review the difference",
  ],
  listing_unstable: [
    'no',
    'An MCP server says something else of itself each time it starts, so there is nothing to pin.',
    'look for an option of the server that keeps the time, a path or a random value out of its lists',
  ],
  server_unreachable: [
    'wait',
    'A remote MCP server, or its authorization server, gave no usable answer. It may still have acted on a call.',
    'check the address and the network, and try again if the call is safe to repeat',
  ],
  server_unauthorized: [
    'wait',
    'A remote MCP server wants a credential, and got none that it accepts.',
    'check the secret on the station, and the `headers` or `oauth` under `remote` in the grant',
  ],
  server_forbidden: [
    'wait',
    'A remote MCP server does not allow the request with that credential.',
    'give the account that right, or add the scope to `remote.oauth.scopes` in the grant',
  ],
  address_refused: [
    'no',
    'A remote MCP server redirected, or pointed a sign-in, to an address that its grant does not allow.',
    'if the server has moved, add it again at its new address, and review the change',
  ],
  sign_in_required: [
    'wait',
    'An MCP server needs a credential that the caller, or an operator for all callers, has not given.',
    'run `station login PLUGIN`',
  ],
  sign_in_failed: ['no', 'A sign-in was declined, took too long, or was not accepted.', 'start the sign-in again'],
  client_unable: [
    'no',
    "An MCP server asked for the client's user or model, and the client cannot or did not answer.",
    'call the tool from an MCP client that supports elicitation or sampling',
  ],
  npm_unusable: [
    'no',
    'There is no npm on the PATH, or it is too old to refuse dependencies from outside the registry.',
    'run `npm install --global npm@11`',
  ],
  uv_unusable: [
    'no',
    'A package from PyPI needs uv and the system’s Python, and one of them is missing.',
    'install uv',
  ],
  install_failed: [
    'no',
    'npm or uv could not install the package.',
    "check the name, the version and that program's settings",
  ],
  home_not_packed: [
    'no',
    "A server's folder is a user's home, whose private files would enter the repo.",
    'move the server into a folder of its own',
  ],
  secret_in_repo: [
    'no',
    "A secret's value stands in something that would be written to the repo.",
    'take it out of that file, and have the server read it from its variable',
  ],
  client_config_invalid: [
    'no',
    "An MCP client's config file cannot be read, or cannot be changed without losing what it holds.",
    'correct the file, and try again',
  ],
  server_not_imported: [
    'no',
    "An entry of a client's config is not a server that `station import` can add.",
    'leave it in the client, or add it yourself with `station add`',
  ],
  dependency_refused: [
    'no',
    'The package depends on a git repository, a file, a URL or a Python package without a wheel, which can run code as it installs.',
    'if you trust it, install it into a folder yourself, and add that folder',
  ],
  program_unknown: ['no', 'The package or folder does not name one program to start.', 'give --command'],
  bump_unfinished: [
    'no',
    'The package named in a manifest differs from the one in its archive.',
    'run `station pin`, review what it changed, and commit',
  ],
} as const satisfies Entries;
