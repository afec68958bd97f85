// The servers that a client's config lists, in one form for all clients.
import { basename, dirname, resolve } from 'node:path';
import { mapping, membersOf, text } from '../../schemas/guards.js';
import type { Json } from '../../schemas/json.js';
import { invalidConfig, parseConfig, readConfigText } from './config-file.js';

export interface ClientEntry {
  name: string;
  /** The folder that the client starts it in, and that `${workspaceFolder}` stands for. */
  project: string;
  remote: { url: string; is_sse: boolean; headers: Record<string, string> } | undefined;
  disabled: boolean;
  /** The program, then its arguments. */
  words: string[];
  env: Record<string, string>;
  env_file: string | undefined;
  cwd: string | undefined;
  /** By the server's own names. Without `enabled_tools`, all but the disabled ones may be called. */
  enabled_tools: string[] | undefined;
  disabled_tools: string[];
  timeout_ms: number | undefined;
}

/** The most that a grant may give. */
const MOST_TIMEOUT_MS = 3600000;

const textIn = (value: Json | undefined): string | undefined => (text(value) ? value : undefined);

/** People write a port or a flag without quotes. */
const scalar = (value: Json): string[] => (value === null || typeof value === 'object' ? [] : [String(value)]);

/** Whether the program and its arguments are `station mcp`. */
export const startsStation = (words: unknown[]): boolean =>
  words.some((word, at) => text(word) && /(^|\/)(station|host\/cli\/main\.js)$/.test(word) && words[at + 1] === 'mcp');

const wordsIn = (value: Json | undefined): string[] => [value ?? []].flat().flatMap(scalar);

/** Codex names the variables that hold a token or a header. */
function remoteIn(entry: Record<string, Json>): ClientEntry['remote'] {
  const {
    url,
    serverUrl,
    httpUrl,
    type,
    headers,
    http_headers,
    env_http_headers,
    bearer_token_env_var: bearer,
  } = entry;
  const address = textIn(url ?? serverUrl ?? httpUrl);
  const pairs = (table: Json | undefined, form = (value: string): string => value): string[][] =>
    Object.entries(membersOf(table)).flatMap(([name, value]) => scalar(value).map((one) => [name, form(one)]));
  const all = [
    ...pairs(headers ?? http_headers),
    ...pairs(env_http_headers, (variable) => `\${env:${variable}}`),
    ...(text(bearer) ? [['Authorization', `Bearer \${env:${bearer}}`]] : []),
  ];
  return address === undefined
    ? undefined
    : { url: address, is_sse: type === 'sse', headers: Object.fromEntries(all) as Record<string, string> };
}

function entryOf(name: string, given: Json, project: string): ClientEntry {
  const { command, args, env, env_vars, envFile, cwd, disabled, enabled } = membersOf(given);
  const { enabled_tools, disabled_tools, disabledTools, tool_timeout_sec: seconds } = membersOf(given);
  const rest = wordsIn(args);
  // Cursor takes a whole command line in `command`.
  const line = rest.length === 0 && text(command) && /^\S+\s/.test(command) && !command.startsWith('/');
  const first = line
    ? [...command.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map((found) => found[1] ?? found[2] ?? found[0])
    : scalar(command ?? null);
  // Codex passes on the variables that it names.
  const passed = [env_vars ?? []].flat().flatMap((one) => textIn(mapping(one) ? one['name'] : one) ?? []);
  const variables = [
    ...passed.map((variable) => [variable, `\${env:${variable}}`]),
    ...Object.entries(membersOf(env)).flatMap(([variable, value]) => scalar(value).map((one) => [variable, one])),
  ];
  return {
    name,
    project,
    remote: first.length === 0 ? remoteIn(membersOf(given)) : undefined,
    disabled: disabled === true || enabled === false,
    words: first.length > 0 ? [...first, ...rest] : [],
    env: Object.fromEntries(variables) as Record<string, string>,
    env_file: textIn(envFile),
    cwd: textIn(cwd),
    enabled_tools: enabled_tools === undefined ? undefined : wordsIn(enabled_tools),
    disabled_tools: wordsIn(disabled_tools ?? disabledTools),
    timeout_ms:
      typeof seconds === 'number' && seconds > 0 ? Math.min(Math.ceil(seconds * 1000), MOST_TIMEOUT_MS) : undefined,
  };
}

/** The keys of Claude and Cursor, of VS Code's mcp.json and settings.json, and of Codex. */
function serversIn(config: Record<string, Json>): [string, Json][] {
  const tables = [
    config['mcpServers'],
    config['servers'],
    membersOf(config['mcp'])['servers'],
    config['mcp.servers'],
    config['mcp_servers'],
  ];
  return tables.flatMap((table) => Object.entries(membersOf(table)));
}

export async function readEntries(file: string): Promise<ClientEntry[]> {
  const config = parseConfig(file, await readConfigText(file));
  const folder = dirname(resolve(file));
  const project = /^\.(vscode|cursor|codex)$/.test(basename(folder)) ? dirname(folder) : folder;
  const entries = [
    ...serversIn(config).map(([name, given]) => entryOf(name, given, project)),
    // Claude Code keeps the servers of single projects in the user's own file.
    ...Object.entries(membersOf(config['projects'])).flatMap(([path, own]) =>
      serversIn(membersOf(own)).map(([name, given]) => entryOf(name, given, path)),
    ),
  ];
  if (entries.length > 0) return entries;
  throw invalidConfig(file, 'lists no server under mcpServers, servers or mcp_servers');
}
