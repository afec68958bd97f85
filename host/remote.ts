// The followed repo, as the reconciler's two ports.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Remote } from '../adapters/git/remote.js';
import { gitSource } from '../adapters/git/source.js';
import { publicKeyText } from '../adapters/git/ssh-signature.js';
import { gitStatusBranch } from '../adapters/git/status-branch.js';
import type { Source, StatusBranch } from '../reconciler/ports.js';
import { messageOf, StationError } from '../schemas/errors.js';
import type { Following, Home, RemoteAccess } from './home.js';
import { stationKey } from './key.js';

type Binding = Omit<Following, 'root'>;

/** Read at each use, so that a rotated token needs no restart. */
async function token({ token_env, token_file }: RemoteAccess, defaultVariable: string): Promise<string | undefined> {
  if (token_file) {
    const text = await readFile(token_file, 'utf8').catch((error: unknown) => {
      throw new StationError('token_missing', `cannot read the token file: ${messageOf(error)}`);
    });
    return text.trim();
  }
  const value = process.env[token_env ?? defaultVariable]?.trim();
  if (token_env && !value)
    throw new StationError('token_missing', `the variable ${token_env}, which should hold the git token, is not set`);
  return value || undefined;
}

export function remoteOf(access: RemoteAccess, defaultVariable = 'STATION_GIT_TOKEN'): Remote {
  return {
    url: access.url,
    token: () => token(access, defaultVariable),
    sshKey: access.ssh_key,
    knownHosts: access.known_hosts,
  };
}

export { downloads } from '../adapters/artifacts/downloads.js';

export function ownKeyOf(home: Home): string {
  return publicKeyText(stationKey(home));
}

export function sourceOf(home: Home, binding: Binding): Source {
  return gitSource({
    remote: remoteOf(binding),
    branch: binding.branch,
    path: binding.path,
    mirror: join(home.cache, 'config'),
  });
}

export function statusBranchOf(home: Home, binding: Binding, incarnation: string | undefined): StatusBranch {
  return gitStatusBranch({
    // The config repo's token is never sent to another remote.
    remote: binding.status_remote ? remoteOf(binding.status_remote, 'STATION_STATUS_TOKEN') : remoteOf(binding),
    station: binding.name,
    mirror: join(home.cache, 'status'),
    key: stationKey(home),
    incarnation,
  });
}
