// What adding a plugin takes and gives, whether it has bytes or is a remote server.
import type { SignInPrompt } from '../../../adapters/oauth/loopback.js';
import type { Config } from '../../../reconciler/load/config.js';
import type { Tree } from '../../../reconciler/ports.js';
import {
  givesCommand,
  type Grant,
  type HttpService,
  type Manifest,
  type OAuthSettings,
  routedCommands,
  type WorkspaceSettings,
} from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { callerSecrets } from '../../../schemas/remote.js';
import { serverCommands } from '../../../schemas/server.js';
import { ungranted } from '../../../station/registry/admission.js';
import { type Draft, withPlugin } from './drafts.js';
import type { PackOptions } from './servers/pack.js';
import type { TrialOptions } from './servers/trial.js';

/** Only a remote server takes these. */
export interface RemoteOptions {
  /** For a server that lists its tools to anybody, and needs a sign-in only for calls. */
  oauth?: boolean;
  scope?: string[];
  clientId?: string;
  /** The variable that holds it. */
  clientSecret?: string;
}

export interface AddOptions extends PackOptions, TrialOptions, RemoteOptions {
  dir: string;
  mcp?: boolean;
  environment?: string;
  /** The mode to give that environment. */
  workspace?: WorkspaceSettings['mode'];
  id?: string;
  version?: string;
  capability?: string[];
  hosts?: string[];
  /** Those of a remote server, or the one in which the station adds a local server's secret. */
  headers?: Record<string, string>;
  /** Whose the named secrets and the OAuth account are. */
  credentials?: OAuthSettings['account'];
  /** For a remote server: the transport to try first, and how to have the user sign in. */
  transport?: Manifest['transport'];
  prompt?: SignInPrompt;
  /** For a new grant: its limits, and whether it gives a server's tool. */
  limits?: Grant['limits'];
  grantsTool?: (name: string) => boolean;
  source?: string;
  toolchain?: string;
  entry?: string;
}

export interface Added {
  plugin: Manifest;
  written: string[];
  /** The files of a server that were packed from this machine. */
  packed: string[];
  /** The private files in its folder, which were not. */
  skipped: string[];
  notes: string[];
  grant: {
    file: string;
    created: boolean;
    /** The capabilities of the manifest, and its new commands, that the grant does not give. */
    lacks: string[];
    hosts: string[];
    /** The http Services. */
    origins: Pick<HttpService, 'origin' | 'methods' | 'paths' | 'credential'>[];
    /** The station's variables that the server's secrets are read from. */
    variables: string[];
    /** The secrets that each caller gives. */
    caller_secrets: string[];
    remote: Grant['remote'];
  };
}

export interface Repo {
  dir: string;
  tree: Tree;
  config: Config;
}

export function nextVersion(before: Manifest | undefined, digest: string): string {
  if (!before) return '1.0.0';
  if (before.sha256 === digest) return before.version;
  const [, release, patch] = /^(\d+\.\d+)\.(\d+)$/.exec(before.version) ?? [];
  if (patch) return `${release}.${BigInt(patch) + 1n}`;
  throw new StationError('usage', `no patch version follows ${before.id} ${before.version}`, {
    hint: 'give --version',
  });
}

export function requireOwnCommands({ plugins }: Config, { id, commands }: Manifest): void {
  for (const other of plugins.values()) {
    const command = other.id === id ? undefined : routedCommands(other).find((name) => commands.includes(name));
    if (command)
      throw new StationError('command_taken', `${id} would declare ${command}, which belongs to ${other.id}`, {
        hint: `if this is a new version of ${other.id}, add --id ${other.id}`,
      });
  }
}

export function grantSummary(
  config: Config,
  file: string,
  manifest: Manifest,
  grant: Grant | undefined,
  created = false,
): Added['grant'] {
  // An operator who has left out an earlier command, or has trimmed it, is not told to add it at each upgrade.
  const earlier = config.plugins.get(manifest.id)?.commands ?? [];
  const commands = manifest.commands.filter(
    (name) => !grant || (!givesCommand(grant, name) && !earlier.includes(name)),
  );
  return {
    file,
    created,
    lacks: [...(grant ? ungranted(manifest, grant) : manifest.capabilities), ...commands],
    hosts: grant?.service_documents?.flatMap(({ proxy }) => proxy?.hosts ?? []) ?? [],
    origins: grant?.service_documents?.flatMap(({ http }) => http ?? []) ?? [],
    variables: Object.values(grant?.secrets ?? {}).flatMap(({ env }) => env ?? []),
    caller_secrets: grant ? callerSecrets(grant) : [],
    remote: grant?.remote,
  };
}

export function environmentDrafts({ dir, config }: Repo, id: string, { environment, workspace }: AddOptions): Draft[] {
  if (environment !== undefined) return [withPlugin(dir, config, environment, id, workspace)];
  if (workspace === undefined) return [];
  throw new StationError('usage', '--workspace sets the mode of an environment', {
    hint: 'name one with --environment',
  });
}

/** The commands that a new grant gives. */
export function grantedCommands(plugin: Manifest, { grantsTool }: AddOptions): { commands: string[]; notes: string[] } {
  const withheld = serverCommands(plugin).flatMap(({ command, tool }) =>
    tool && grantsTool?.(tool.name) === false ? command : [],
  );
  return {
    commands: plugin.commands.filter((command) => !withheld.includes(command)),
    notes: withheld.length > 0 ? [`As in the client, the grant does not give ${withheld.join(', ')}.`] : [],
  };
}
