import type { Entries } from './entry.js';

/** Errors of MCP servers that run as plugins. */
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
} as const satisfies Entries;
