// Which forge and repository: checked as given, or worked out from the address of a git remote.
import { FORGE_KINDS, type ForgeAddress, type ForgeKind } from '../../../adapters/forges/forge.js';
import { StationError } from '../../../schemas/errors.js';

const API_PATHS = { github: '/api/v3', gitlab: '/api/v4', gitea: '/api/v1' };

export function forgeKind(given: string): ForgeKind {
  const kind = FORGE_KINDS.find((known) => known === given.toLowerCase());
  if (kind) return kind;
  throw new StationError('forge_unknown', `${given} is not a kind of forge`, { hint: `use ${FORGE_KINDS.join(', ')}` });
}

/** No error repeats the address, since it may hold a token. */
export function forgeAddress(kind: ForgeKind, api: string, repo: string): ForgeAddress {
  const url = URL.parse(api);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search)
    throw new StationError('forge_unknown', "the address of a forge's API is http(s), with no user, token or query", {
      hint: `give it as in https://git.example.com${API_PATHS[kind]}`,
    });
  const parts = repo.split('/');
  const counted = kind === 'gitlab' ? parts.length >= 2 : parts.length === 2;
  if (!counted || !parts.every((part) => /^(?!\.+$)[\w.-]+$/.test(part)))
    throw new StationError('forge_unknown', 'that is not the name of a repository', { hint: 'give it as OWNER/NAME' });
  return { kind, api: `${url.origin}${url.pathname.replace(/\/+$/, '')}`, repo };
}

/** Guesses the API address and repository from an HTTP(S) or ssh remote. A local path gives neither. */
export function usualAddress(kind: ForgeKind, remote: string): { api?: string; repo?: string } {
  const address = remote.includes('://') ? remote : remote.replace(/^([^/]{2,}?):\/?/, 'ssh://$1/');
  const url = URL.parse(address);
  if (!url?.hostname) return {};
  const origin = url.protocol === 'ssh:' ? `https://${url.hostname}` : url.origin;
  const parts = url.pathname
    .replace(/\.git$/, '')
    .split('/')
    .filter(Boolean);
  // Only GitLab nests its projects; elsewhere a longer path means that the forge is served under a prefix.
  const repo = parts.splice(kind === 'gitlab' ? 0 : -2).join('/');
  const hosted = kind === 'github' && /^(github\.com|.+\.ghe\.com)$/.test(url.hostname);
  return { api: hosted ? `https://api.${url.hostname}` : [origin, ...parts].join('/') + API_PATHS[kind], repo };
}

/** The forge of a git remote, as far as `given` does not say where it is. `hint` tells a user how to say so. */
export function addressOf(
  given: { kind: string; api?: string; repo?: string },
  remote: string,
  hint: string,
): ForgeAddress {
  const kind = forgeKind(given.kind);
  const usual = usualAddress(kind, remote);
  const { api = usual.api, repo = usual.repo } = given;
  if (api && repo) return forgeAddress(kind, api, repo);
  throw new StationError('forge_unknown', `${remote} does not say where the forge is`, { hint });
}
