// What the documents say of how an MCP server starts. Admission and live calls share it, so both meet the same server.
import type { Grant, Manifest, PinnedTool, ServerRun } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { type ServerCommand, serverCommands, serverProblem, variablesIn } from '../../schemas/server.js';
import type { ClientFeature, Ports, Secret } from '../ports.js';

export type ServerManifest = Manifest & { run: ServerRun; tools: PinnedTool[] };

const PLACEHOLDER = 'stationmaster-placeholder';

/** Many servers do not start without their secret, so a server that may not have the real one gets this. */
export async function placeholderSecret(): Promise<Secret> {
  return { value: PLACEHOLDER, scrub: (text) => text };
}

export function asServer(manifest: Manifest): ServerManifest {
  const found = serverProblem(manifest);
  if (found) throw StationError.from(found);
  return manifest as ServerManifest;
}

/** What each call needs to know of a server's manifest. */
export interface ServerFacts {
  manifest: ServerManifest;
  commands: Map<string, ServerCommand>;
  uses_state: boolean;
}

const knownFacts = new WeakMap<Manifest, ServerFacts>();

/** A manifest never changes, and can pin hundreds of tools, so its facts are worked out once. */
export function serverFacts(given: Manifest): ServerFacts {
  const known = knownFacts.get(given);
  if (known) return known;
  const manifest = asServer(given);
  const commands = new Map(serverCommands(manifest).map((one) => [one.command, one]));
  const facts = { manifest, commands, uses_state: variablesIn(manifest.run).folders.includes('state') };
  knownFacts.set(given, facts);
  return facts;
}

/** The manifest's own placeholder for a secret takes the place of the usual one. */
export async function secretsOf(
  sources: Grant['secrets'],
  read: Ports['readSecret'],
  { placeholders = {} }: Partial<ServerRun> = {},
): Promise<Record<string, Secret>> {
  const secrets = Object.entries(sources).map(async ([name, source]) => {
    const secret = await read(source);
    const own = secret.value === PLACEHOLDER && Object.hasOwn(placeholders, name) ? placeholders[name] : undefined;
    return [name, { ...secret, value: own ?? secret.value }] as const;
  });
  return Object.fromEntries(await Promise.all(secrets));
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
export function clientFeaturesOf({ capabilities, server }: Manifest): ClientFeature[] {
  const requested = capabilities.filter((one) => one === 'elicitation' || one === 'sampling');
  return server ? ['roots', ...requested] : requested;
}
