// The followed repo, as the reconciler's two ports.
import { join } from 'node:path';
import type { Remote } from '../../adapters/git/remote.js';
import { gitSource, type GitSource } from '../../adapters/git/source.js';
import { gitStatusBranch } from '../../adapters/git/status-branch.js';
import { readOptionalSecret, readSecret } from '../../adapters/secret.js';
import type { StatusBranch } from '../../reconciler/ports.js';
import type { Following, Home, RemoteAccess } from './home.js';
import { stationKey } from './key.js';

export type FollowedRepo = Omit<Following, 'root'>;

export const STATUS_TOKEN = 'STATION_STATUS_TOKEN';

/** A public repository needs no token, so only one that was asked for by name must be there. */
export function remoteOf(access: RemoteAccess, defaultVariable = 'STATION_GIT_TOKEN'): Remote {
  const { url, token_env, token_file, ssh_key, known_hosts } = access;

  const read = token_env ? readSecret : readOptionalSecret;
  const secret = { file: token_file ?? undefined, env: token_env ?? defaultVariable };
  return { url, token: () => read(secret, 'token_missing'), sshKey: ssh_key, knownHosts: known_hosts };
}

/** `signal` ends whatever is being fetched. */
export function sourceOf(home: Home, binding: FollowedRepo, signal?: AbortSignal): GitSource {
  const { branch, path } = binding;
  return gitSource({ remote: { ...remoteOf(binding), signal }, branch, path, mirror: join(home.cache, 'config') });
}

/** The config repo's token is never sent to another remote. */
export function statusRemoteOf(binding: FollowedRepo): Remote {
  return binding.status_remote ? remoteOf(binding.status_remote, STATUS_TOKEN) : remoteOf(binding);
}

export function statusBranchOf(
  home: Home,
  binding: FollowedRepo,
  incarnation: string | undefined,
  signal?: AbortSignal,
): StatusBranch {
  return gitStatusBranch({
    remote: { ...statusRemoteOf(binding), signal },
    station: binding.name,
    mirror: join(home.cache, 'status'),
    key: stationKey(home),
    incarnation,
    author: binding.status_author,
  });
}
