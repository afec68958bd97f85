// Checks what a schema cannot about a remote server's manifest and grant, and about the identity provider.
import { sha256 } from '../../schemas/digest.js';
import type { Grant, Identity, Manifest, OAuthSettings } from '../../schemas/documents.js';
import { problemOf } from '../../schemas/errors.js';
import { callerSecrets, pinnedBytes, secretsIn, secureAddress } from '../../schemas/remote.js';
import type { Fault } from './violations.js';

/** The transport sets these, or they would change where a request goes. */
const RESERVED_HEADER =
  /^(host|accept|content-.*|connection|transfer-encoding|upgrade|expect|te|keep-alive|last-event-id|proxy-.*|mcp-.*)$/i;
const CREDENTIAL_HEADER = /^(authorization|cookie)$|(api-?key|token|secret|password)$/i;

const invalid = (path: string[], message: string, hint: string): Fault[] => [
  { code: 'value_invalid', message, hint, path },
];

/** Hands the address to `take`, unless it has a fault. */
function addressFaults(given: string, path: string[], take: (url: URL) => Fault[] | void = () => {}): Fault[] {
  try {
    return take(secureAddress(given)) ?? [];
  } catch (error) {
    return [{ ...problemOf(error), path }];
  }
}

/** Gives the manifest the artifact and digest by which the rest of a station knows any plugin. */
export function normaliseRemoteManifest(manifest: Manifest & { url: string }): Fault[] {
  const written = ['artifact', 'sha256'].find((key) => Object.hasOwn(manifest, key));
  if (written)
    return invalid([written], `a remote server has no ${written}`, 'remove it: the url, tools and server are its pins');
  if (manifest.transport === 'streamable-http') delete manifest.transport;
  return addressFaults(manifest.url, ['url'], ({ href }) => {
    manifest.url = manifest.artifact = href;
    manifest.sha256 = sha256(pinnedBytes(manifest));
  });
}

/** An issuer keeps its spelling, since tokens are compared with it letter by letter. */
export function issuerFaults(settings: Identity | OAuthSettings, ...at: string[]): Fault[] {
  settings.scopes = [...new Set(settings.scopes)].sort();
  if (settings.client_secret && settings.client_id === undefined)
    return invalid([...at, 'client_secret'], 'there is a client_secret, but no client_id', 'add the id of that client');
  return addressFaults(settings.issuer, [...at, 'issuer'], ({ search, pathname }) =>
    search || pathname.includes('/.well-known/')
      ? invalid(
          [...at, 'issuer'],
          'an issuer has no query, and no /.well-known part',
          'copy `issuer` from its metadata',
        )
      : [],
  );
}

function oauthFaults(oauth: OAuthSettings): Fault[] {
  const origins = new Set<string>();
  const faults = oauth.origins.flatMap((given, index) => {
    const path = ['remote', 'oauth', 'origins', String(index)];
    return addressFaults(given, path, ({ href, origin }) =>
      href === `${origin}/`
        ? void origins.add(origin)
        : invalid(path, 'an origin is a scheme, a host and a port, and nothing else', 'drop the path'),
    );
  });
  oauth.origins = [...origins].sort();
  return [...issuerFaults(oauth, 'remote', 'oauth'), ...faults];
}

/** No message repeats a value, since it may be a secret. */
function headerFaults(name: string, value: string, signsIn: boolean): Fault[] {
  const path = ['remote', 'headers', name];
  const hint = 'write ${secret:NAME} in its place, and say under secrets where NAME is';
  if (RESERVED_HEADER.test(name) || (signsIn && /^authorization$/i.test(name)))
    return invalid(path, `the station sets the header ${name} itself`, 'remove it');
  if (!/^[ -~]*$/.test(value)) return invalid(path, `the header ${name} is not one line of ASCII`, 'correct it');
  if (value.split('${').length - 1 > secretsIn(value).length)
    return invalid(path, `the header ${name} holds a reference that is not to a secret`, hint);
  return CREDENTIAL_HEADER.test(name) && secretsIn(value).length === 0
    ? invalid(path, `the header ${name} holds a credential, which is no text for git`, hint)
    : [];
}

export function normaliseGrant(grant: Grant): Fault[] {
  if (grant.state === 'per-caller') delete grant.state;
  if (grant.processes === 1) delete grant.processes;
  const [own] = callerSecrets(grant);
  if (grant.state && own !== undefined)
    return invalid(
      ['state'],
      `each caller gives their own ${own}, which a server could pass to the others through a shared state`,
      'remove state: shared, or give one secret for all callers',
    );
  const { remote } = grant;
  if (!remote) return [];
  return [
    ...addressFaults(remote.url, ['remote', 'url'], ({ href }) => void (remote.url = href)),
    ...Object.entries(remote.headers).flatMap(([name, value]) => headerFaults(name, value, remote.oauth !== undefined)),
    ...(remote.oauth ? oauthFaults(remote.oauth) : []),
  ];
}
