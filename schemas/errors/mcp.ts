import type { Entries } from './entry.js';

/** Errors of serving an environment to MCP clients. */
export const MCP_ERRORS = {
  token_exists: ['no', 'A token already has this name.', 'choose another name, or run station mcp-token revoke first'],
  token_unknown: ['no', 'No token has this name.', '`station mcp-token list` shows the existing tokens'],
} as const satisfies Entries;
