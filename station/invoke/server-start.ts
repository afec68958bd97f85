// What the documents say of how an MCP server starts. Admission and live calls share it, so both meet the same server.
import type { Grant, Manifest, PinnedTool, ServerRun } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import {
  credentialVariables,
  type ServerCommand,
  serverCommands,
  serverProblem,
  variablesIn,
} from '../../schemas/server.js';
import type { Secret } from '../ports/credentials.js';
import type { ClientFeature } from '../ports/mcp.js';
import type { Ports } from '../ports/ports.js';

export type ServerManifest = Manifest & { run: ServerRun; tools: PinnedTool[] };

const PLACEHOLDER = 'stationmaster-placeholder';

/** Many servers do not start without their secret, so a server that may not have the real one gets this. */
export async function placeholderSecret(): Promise<Secret> {
  return { value: PLACEHOLDER, scrub: (text) => text };
}

/** For a manifest of the runtime mcp-stdio. */
export function asLocalServer(manifest: Manifest): ServerManifest {
  serverFacts(manifest);
  return manifest as ServerManifest;
}

/** What each call needs to know of a server's manifest. */
export interface ServerFacts {
  commands: Map<string, ServerCommand>;
  uses_state: boolean;
}

const knownFacts = new WeakMap<Manifest, ServerFacts>();

/** A manifest never changes, and can pin hundreds of tools, so its facts are worked out once. */
export function serverFacts(manifest: Manifest): ServerFacts {
  const known = knownFacts.get(manifest);
  if (known) return known;
  const found = serverProblem(manifest);
  if (found) throw StationError.from(found);
  const commands = new Map(serverCommands(manifest).map((one) => [one.command, one]));
  const facts = {
    commands,
    uses_state: manifest.run !== undefined && variablesIn(manifest.run).folders.includes('state'),
  };
  knownFacts.set(manifest, facts);
  return facts;
}

/** A secret that each caller gives is a placeholder here. The manifest's own placeholder takes the place of the usual one. */
export async function secretsOf(
  sources: Grant['secrets'],
  read: Ports['readSecret'],
  { placeholders = {} }: Partial<ServerRun> = {},
): Promise<Record<string, Secret>> {
  const secrets = Object.entries(sources).map(async ([name, source]) => {
    const secret = await (source.per_caller ? placeholderSecret() : read(source));
    const own = secret.value === PLACEHOLDER && Object.hasOwn(placeholders, name) ? placeholders[name] : undefined;
    return [name, { ...secret, value: own ?? secret.value }] as const;
  });
  return Object.fromEntries(await Promise.all(secrets));
}

/** K6. What a server holds in place of the credentials of its http Services, by variable. */
export function credentialPlaceholders(grant: Grant, { placeholders = {} }: ServerRun): Record<string, string> {
  return Object.fromEntries(
    credentialVariables(grant).map((name) => [
      name,
      (Object.hasOwn(placeholders, name) && placeholders[name]) || PLACEHOLDER,
    ]),
  );
}

export function withPlaceholders(
  secrets: Record<string, Secret>,
  placeholders: Record<string, string>,
): Record<string, Secret> {
  const held = Object.entries(placeholders).map(
    ([name, value]) => [name, { value, scrub: (text: string) => text }] as const,
  );
  return { ...secrets, ...Object.fromEntries(held) };
}

/** The longest secret goes first, since it may hold a shorter one. */
export function scrubberOf(secrets: Record<string, Secret>): Secret['scrub'] {
  const ordered = Object.values(secrets).sort((one, other) => other.value.length - one.value.length);
  return (text) => ordered.reduce((rest, { scrub }) => scrub(rest), text);
}

/**
 * A server's tools can depend on what its client offers, so that follows the manifest and never the grant. A manifest without
 * `server` pins what its server lists to a client that has no roots.
 */
export function clientFeaturesOf({
  runtime,
  capabilities,
  server,
}: Pick<Manifest, 'runtime' | 'capabilities' | 'server'>): ClientFeature[] {
  const requested = capabilities.filter((one) => one === 'elicitation' || one === 'sampling');
  return server && runtime === 'mcp-stdio' ? ['roots', ...requested] : requested;
}
