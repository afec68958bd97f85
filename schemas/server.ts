// What the documents of an MCP server must say, and how its tools, prompts and resources become commands.
import { sha256 } from './digest.js';
import type { Description, Grant, Manifest, PinnedPrompt, PinnedTool, ServerFeature, ServerRun } from './documents.js';
import { problem, type Problem } from './errors.js';
import { groupBy } from './group.js';
import { hasCallerCredentials, secretsIn } from './remote.js';
import { clip } from './text.js';

export const isServer = ({ runtime }: Pick<Manifest, 'runtime'>): boolean =>
  runtime === 'mcp-stdio' || runtime === 'mcp-http';

/** What a server says of itself. */
export type ServerListing = Required<Pick<Manifest, 'tools' | 'server'>>;

/** A package inside a server's archive. */
export interface Package {
  name: string;
  version: string;
  /** A digest of its own files. */
  files?: string;
}

/** The requests that a feature of a server answers, and the last part of the command that makes each. */
const FEATURE_COMMANDS = [
  { feature: 'resources', method: 'resources/list', suffix: 'resources.list' },
  { feature: 'resources', method: 'resources/templates/list', suffix: 'resources.templates' },
  { feature: 'resources', method: 'resources/read', suffix: 'resources.read' },
  { feature: 'subscriptions', method: 'resources/subscribe', suffix: 'resources.subscribe' },
  { feature: 'completions', method: 'completion/complete', suffix: 'complete' },
] as const satisfies { feature: ServerFeature; method: string; suffix: string }[];

export const SERVER_METHODS = ['tools/call', 'prompts/get', ...FEATURE_COMMANDS.map(({ method }) => method)] as const;
export type ServerMethod = (typeof SERVER_METHODS)[number];

export interface ServerCommand {
  command: string;
  method: ServerMethod;
  tool?: PinnedTool;
  prompt?: PinnedPrompt;
}

/** A tool that is pinned as read-only cannot change the workspace, whatever its plugin may. */
export function isReadOnly(tool: PinnedTool | undefined): boolean {
  return tool?.annotations?.['readOnlyHint'] === true;
}

const COMMAND_CHARS = 128;

/** `name`, cut to `length` if need be, and ending in a digest of `original`. */
export function withDigest(name: string, original: string, length: number): string {
  return `${name.slice(0, length - 9)}_${sha256(original).slice(0, 8)}`;
}

/** Where two would get one command, a tool whose own name it is keeps it, and any other's ends in a digest. */
export function serverCommands({ id, tools = [], server }: Pick<Manifest, 'id' | 'tools' | 'server'>): ServerCommand[] {
  const features = FEATURE_COMMANDS.filter(({ feature }) => server?.features.includes(feature));
  const all: (Omit<ServerCommand, 'command'> & { name: string })[] = [
    ...tools.map((tool) => ({ name: tool.name, method: 'tools/call' as const, tool })),
    ...(server?.prompts ?? []).map((prompt) => ({
      name: `prompts.${prompt.name}`,
      method: 'prompts/get' as const,
      prompt,
    })),
    ...features.map(({ suffix, method }) => ({ name: suffix, method })),
  ];
  const plainCommand = ({ name }: { name: string }): string => `${id}.${name.replace(/[^\w.-]/g, '_')}`;
  const sharing = groupBy(all, plainCommand);
  return all.map(({ name, ...rest }) => {
    const command = plainCommand({ name });
    const keeps = sharing.get(command)?.length === 1 || (rest.tool !== undefined && command === `${id}.${name}`);
    const fits = command.length <= COMMAND_CHARS;
    return { command: keeps && fits ? command : withDigest(command, `${rest.method} ${name}`, COMMAND_CHARS), ...rest };
  });
}

export function descriptionOf(manifest: Manifest): Description {
  const commands = serverCommands(manifest).map(({ command, tool, prompt }) => {
    const { description } = tool ?? prompt ?? {};
    return {
      name: command,
      ...(description !== undefined && { description }),
      ...(tool && { input_schema: tool.input_schema }),
    };
  });
  return { api_version: 1, commands };
}

/** `${artifact}`, `${workspace}`, `${state}` or `${secret:NAME}`. */
export const RUN_VARIABLE = /\$\{(?:(artifact|workspace|state)|secret:([A-Za-z_]\w*))\}/g;

export function variablesIn({ args, env }: Pick<ServerRun, 'args' | 'env'>): { folders: string[]; secrets: string[] } {
  const found = [...args, ...Object.values(env)].flatMap((text) => [...text.matchAll(RUN_VARIABLE)]);
  return {
    folders: found.flatMap(([, folder]) => folder ?? []),
    secrets: found.flatMap(([, , secret]) => secret ?? []),
  };
}

/** The secrets for which a server gets only placeholders, since the station adds them to its requests. */
export function credentialVariables({ service_documents = [] }: Pick<Grant, 'service_documents'>): string[] {
  return service_documents.flatMap(({ http }) => http?.credential?.variable ?? []);
}

/** A secret that `run` names and the grant does not give. */
export function ungrantedSecret(run: ServerRun, grant: Grant): string | undefined {
  return variablesIn(run).secrets.find(
    (name) => !Object.hasOwn(grant.secrets, name) && !credentialVariables(grant).includes(name),
  );
}

/** The keys that only some runtimes take. */
const MANIFEST_KEYS = {
  run: ['mcp-stdio'],
  url: ['mcp-http'],
  transport: ['mcp-http'],
  tools: ['mcp-stdio', 'mcp-http'],
  server: ['mcp-stdio', 'mcp-http'],
};

function nonServerFault({ capabilities }: Manifest, grant: Grant | undefined): string | undefined {
  const asks = capabilities.find((one) => one === 'elicitation' || one === 'sampling');
  if (asks) return `requests ${asks}, which only an MCP server can use`;
  return Object.keys(grant?.secrets ?? {}).length > 0
    ? 'is granted secrets, which only an MCP server can be handed'
    : undefined;
}

function remoteFault({ capabilities, source, smoke, health }: Manifest, grant: Grant | undefined): string | undefined {
  const asks = capabilities.find((one) => one !== 'elicitation' && one !== 'sampling');
  if (asks) return `requests ${asks}, which a remote server cannot use`;
  if (source) return 'has a source, but a remote server is built from none';
  if (!grant) return undefined;
  if ((smoke ?? health) && hasCallerCredentials(grant))
    return `has a ${smoke ? 'smoke test' : 'health probe'}, but only callers have credentials for it`;
  if (smoke && grant.remote?.oauth) return 'has a smoke test, but nobody can sign in to it before it has landed';
  const ungranted = Object.values(grant.remote?.headers ?? {})
    .flatMap(secretsIn)
    .find((name) => !Object.hasOwn(grant.secrets, name));
  return ungranted && `is sent \${secret:${ungranted}} in a header, which is not among the secrets of its grant`;
}

function localFault({ run }: Manifest, grant: Grant | undefined): string | undefined {
  if (!run) return 'is an mcp-stdio server, and needs run';
  const twice = grant && credentialVariables(grant).find((name) => Object.hasOwn(grant.secrets, name));
  if (twice) return `gets ${twice} both among its secrets and as the credential of a Service; drop it from the secrets`;
  const ungranted = grant && ungrantedSecret(run, grant);
  return ungranted && `uses \${secret:${ungranted}}, which its grant does not give`;
}

function fault(manifest: Manifest, grant: Grant | undefined): string | undefined {
  const { runtime } = manifest;
  const misplaced = Object.entries(MANIFEST_KEYS).find(
    ([key, runtimes]) => Reflect.get(manifest, key) && !runtimes.includes(runtime),
  );
  if (misplaced) return `has ${misplaced[0]}, which only the runtime ${misplaced[1].join(' or ')} takes`;
  if (!isServer(manifest)) return nonServerFault(manifest, grant);
  return (runtime === 'mcp-http' ? remoteFault : localFault)(manifest, grant) ?? pinsFault(manifest);
}

function pinsFault(manifest: Manifest): string | undefined {
  const { tools, commands } = manifest;
  if (!tools) return 'is an MCP server, and needs tools';
  const made = serverCommands(manifest).map(({ command }) => command);
  const [pinned, declared] = [groupBy(made, (command) => command), new Set(commands)];
  const repeated = made.find((command) => pinned.get(command)?.length !== 1);
  if (repeated) return `pins ${repeated} twice`;
  const missing = made.find((command) => !declared.has(command));
  if (missing) return `pins a tool, prompt or feature whose command, ${missing}, is not among its commands`;
  const stray = commands.find((command) => !pinned.has(command));
  return stray && `declares ${stray}, which is the command of nothing that it pins`;
}

export function serverProblem(manifest: Manifest, grant?: Grant): Problem | undefined {
  const found = fault(manifest, grant);
  return found ? problem('server_misdeclared', clip(`${manifest.id} ${manifest.version} ${found}`, 500)) : undefined;
}
