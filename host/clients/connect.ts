// Adds `station mcp` to a client's config, in the client's own format, and leaves the rest of the file as it is.
import { existsSync, mkdirSync, realpathSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { applyEdits, modify } from 'jsonc-parser';
import { stringify as stringifyToml } from 'smol-toml';
import { orUndefined } from '../../adapters/fallible.js';
import { onDisk } from '../../adapters/git/directory.js';
import { StationError } from '../../schemas/errors.js';
import { membersOf } from '../../schemas/guards.js';
import { type Json, same, type JsonObject } from '../../schemas/json.js';
import { startsStation } from './entries.js';
import { invalidConfig, isToml, parseConfig, readConfigText } from './config-file.js';

interface ClientFormat {
  file(): string;
  /** The key that holds the servers. */
  table: string;
  /** The fields that pass these variables on from the client's own environment, if it can do that. */
  passing?(variables: string[], entry: JsonObject): JsonObject;
  fixed?: JsonObject;
}

const byReference =
  (reference: (name: string) => string): ClientFormat['passing'] =>
  (variables, entry) => ({
    env: { ...Object.fromEntries(variables.map((name) => [name, reference(name)])), ...membersOf(entry['env']) },
  });

function desktopFolder(): string {
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Application Support');
  return process.env['APPDATA'] || process.env['XDG_CONFIG_HOME'] || join(homedir(), '.config');
}

const CLIENTS: Record<string, ClientFormat> = {
  // Without a default, Claude Code refuses the file while the variable is unset.
  claude: { file: () => '.mcp.json', table: 'mcpServers', passing: byReference((name) => `\${${name}:-}`) },
  'claude-desktop': { file: () => join(desktopFolder(), 'Claude', 'claude_desktop_config.json'), table: 'mcpServers' },
  cursor: { file: () => '.cursor/mcp.json', table: 'mcpServers', passing: byReference((name) => `\${env:${name}}`) },
  vscode: {
    file: () => '.vscode/mcp.json',
    table: 'servers',
    fixed: { type: 'stdio' },
    passing: byReference((name) => `\${env:${name}}`),
  },
  codex: {
    file: () => join(process.env['CODEX_HOME'] || join(homedir(), '.codex'), 'config.toml'),
    table: 'mcp_servers',
    passing: (variables, { env_vars = [] }) => ({ env_vars: [...new Set([...[env_vars].flat(), ...variables])] }),
  },
};

function formatOf(client: string): ClientFormat {
  const name = client === 'claude-code' ? 'claude' : client;
  const format = Object.hasOwn(CLIENTS, name) ? CLIENTS[name] : undefined;
  if (format) return format;
  throw new StationError('usage', `${client} is no client that is known here`, {
    hint: `choose from ${Object.keys(CLIENTS).join(', ')}; for any other, paste what \`station mcp --print-config\` prints`,
  });
}

function withJsonEntry(text: string, path: string[], fields: JsonObject): string {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const formattingOptions = {
    insertSpaces: !indent.startsWith('\t'),
    tabSize: indent.length,
    insertFinalNewline: true,
  };
  return Object.entries(fields).reduce(
    (rest, [key, value]) => applyEdits(rest, modify(rest, [...path, key], value, { formattingOptions })),
    text,
  );
}

/** No TOML library keeps comments, so this replaces whole lines. The caller checks the result. */
function withTomlEntry(text: string, [table, name]: string[], fields: JsonObject): string {
  const eol = text.includes('\r\n') ? '\r\n' : '\n';
  const pairs = stringifyToml(fields).trimEnd().replaceAll('\n', eol) + eol;
  const section = new RegExp(
    String.raw`(^[ \t]*\[${table}\.["']?${name}["']?\].*\r?\n)([^]*?)(?=^[ \t]*\[|(?![^]))`,
    'm',
  );
  if (!section.test(text))
    return `${text}${text.trim() ? eol.repeat(text.endsWith('\n') ? 1 : 2) : ''}[${table}.${name}]${eol}${pairs}`;
  const replaced = new RegExp(
    String.raw`^[ \t]*(${Object.keys(fields).join('|')})\s*=\s*(\[[^]*?\][ \t]*(#.*)?|.*)(\r?\n|$(?![^]))`,
    'gm',
  );
  return text.replace(section, (_, header: string, body: string) => header + pairs + body.replace(replaced, ''));
}

/** The file is replaced in one step, behind any link to it, and keeps its mode: it may hold other servers' secrets. */
function replaceFile(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true });
  // A link may lead to a file that is not there yet.
  if (!existsSync(file)) writeFileSync(file, '');
  const real = realpathSync(file);
  const draft = `${real}.${process.pid}.new`;
  writeFileSync(draft, text, { mode: statSync(real).mode, flush: true });
  renameSync(draft, real);
}

export interface Connected {
  file: string;
  changed: boolean;
  /** The other servers in the file, which the client still starts by itself. */
  others: string[];
  /** Whether the client passes on the variables that hold the environment's secrets. */
  passes_variables: boolean;
}

export async function connect(
  client: string,
  environment: string,
  server: { command: string; args: string[]; variables: string[] },
  given: string | undefined,
): Promise<Connected> {
  const format = formatOf(client);
  const { table } = format;
  const file = resolve(given ?? format.file());
  if (isToml(file) !== isToml(format.file()))
    throw new StationError('usage', `${client} keeps its config as ${isToml(file) ? 'JSON' : 'TOML, in a .toml file'}`);
  const text = existsSync(file) ? await readConfigText(file) : '';
  const config = parseConfig(file, text);
  const servers = membersOf(config[table]);
  const isOurs = (entry: Json | undefined): boolean =>
    startsStation([membersOf(entry)['command'], membersOf(entry)['args']].flat());
  if (Object.hasOwn(servers, environment) && !isOurs(servers[environment]))
    throw invalidConfig(file, `already has another server named ${environment}; rename or remove it`);

  const before = membersOf(servers[environment]);
  const { command, args, variables } = server;
  const fields = { ...format.fixed, command, args, ...(variables.length > 0 && format.passing?.(variables, before)) };
  const wanted = { ...config, [table]: { ...servers, [environment]: { ...before, ...fields } } };
  const changed = !same(wanted, config);
  if (changed) {
    const edited = orUndefined(() =>
      (isToml(file) ? withTomlEntry : withJsonEntry)(text, [table, environment], fields),
    );
    if (
      edited === undefined ||
      !same(
        orUndefined(() => parseConfig(file, edited)),
        wanted,
      )
    )
      throw new StationError('client_config_invalid', `${file} is written in a way that cannot be edited safely`, {
        hint: 'add the entry by hand, from what `station mcp --print-config` prints',
      });
    onDisk(() => replaceFile(file, edited));
  }
  const others = Object.keys(servers).filter((name) => !isOurs(servers[name]));
  return { file, changed, others, passes_variables: format.passing !== undefined };
}
