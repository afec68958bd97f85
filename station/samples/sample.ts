// A sample is one live call with all that it was given, so that it can be played again where nothing real can be reached.
import type { Problem } from '../../schemas/errors.js';
import { parseExact, stringifyExact } from '../../schemas/exact-json.js';
import type { Json } from '../../schemas/json.js';
import type { PathLists } from '../../schemas/workspace-policy.js';
import type { ClientFeature } from '../ports/mcp.js';

/** It stands for the workspace's path, which differs each time that a call is played. */
export const WORKSPACE = '${workspace}';

/** The `service` of a request to the caller's client. No Service can have this id. */
export const CLIENT = '(client)';

export type Reply = { answer: Json } | { error: Problem };

/** `summary` is the request in a few words, such as `POST /email`. Nothing else of it is kept. */
export type Exchange = { service: string; summary: string } & Reply;

export interface Sample {
  input: Json;
  /** The path for which `WORKSPACE` stands in the input and the answers. */
  root?: string;
  /** The workspace before the call, in base64. A file that the call did not open has null, and is played as an empty one. */
  files: [path: string, contents: string | null][];
  folders: string[];
  /** An MCP server's whole `${state}` before the call. */
  state: [path: string, contents: string][];
  lists: PathLists;
  features: ClientFeature[];
  exchanges: Exchange[];
}

/** `value`, with `to` for each `from` in its texts. */
export function replacedIn<Value>(value: Value, from: string, to: string): Value {
  const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);
  return parseExact(stringifyExact(value).replaceAll(escaped(from), () => escaped(to))) as Value;
}
