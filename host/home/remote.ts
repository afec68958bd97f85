// The followed repo, as the reconciler's two ports.
import { join } from 'node:path';
import type { Remote } from '../../adapters/git/remote.js';
import { gitSource } from '../../adapters/git/source.js';
import { gitStatusBranch } from '../../adapters/git/status-branch.js';
import { readOptionalSecret, readSecret } from '../../adapters/secret.js';
import type { Source, StatusBranch } from '../../reconciler/ports.js';
import type { Following, Home, RemoteAccess } from './home.js';
import { stationKey } from './key.js';

type FollowedRepo = Omit<Following, 'root'>;

/** A public repository needs no token, so only one that was asked for by name must be there. */
function token({ token_env, token_file }: RemoteAccess, defaultVariable: string): Promise<string | undefined> {
  const read = token_env ? readSecret : readOptionalSecret;
  return read({ file: token_file ?? undefined, env: token_env ?? defaultVariable }, 'token_missing');
}

export function remoteOf(access: RemoteAccess, defaultVariable = 'STATION_GIT_TOKEN'): Remote {
  return {
    url: access.url,
    token: () => token(access, defaultVariable),
    sshKey: access.ssh_key,
    knownHosts: access.known_hosts,
  };
}

export function sourceOf(home: Home, binding: FollowedRepo): Source {
  return gitSource({
    remote: remoteOf(binding),
    branch: binding.branch,
    path: binding.path,
    mirror: join(home.cache, 'config'),
  });
}

export function statusBranchOf(home: Home, binding: FollowedRepo, incarnation: string | undefined): StatusBranch {
  return gitStatusBranch({
    // The config repo's token is never sent to another remote.
    remote: binding.status_remote ? remoteOf(binding.status_remote, 'STATION_STATUS_TOKEN') : remoteOf(binding),
    station: binding.name,
    mirror: join(home.cache, 'status'),
    key: stationKey(home),
    incarnation,
  });
}
