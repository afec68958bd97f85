// The pull side of the OCI distribution protocol, for artifacts that are one file in one layer.
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { parseJson } from '../fallible.js';
import { isLoopback } from '../../schemas/hosts.js';
import { bodyOf, get, unreachable } from './get.js';

const ACCEPT = { accept: 'application/vnd.oci.image.manifest.v1+json, */*' };
const REFERENCE = /^\/([a-z0-9._/-]+?)(?::([\w.-]+))?(?:@(sha256:[0-9a-f]{64}))?$/;

/** Docker Hub serves its API under the last of its names, and `docker login` files its login under the second. */
const DOCKER_HUB = /^(|index\.|registry-1\.)docker\.io$/;

const apiHost = (host: string): string => (DOCKER_HUB.test(host) ? 'registry-1.docker.io' : host);

/** The fields of a JSON document. Throws `failure` if the text is not JSON. */
function fieldsIn<Fields>(text: string | Buffer, failure: StationError): Partial<Fields> {
  const value = parseJson(text.toString());
  if (value === undefined) throw failure;
  return Object(value) as Fields;
}

/** Docker's config is read on each use, so that a new login needs no restart. */
async function basicLogin(host: string): Promise<string | undefined> {
  const file = join(process.env['DOCKER_CONFIG'] || join(homedir(), '.docker'), 'config.json');
  const text = await readFile(file, 'utf8').catch(() => '{}');
  const notJson = new StationError('artifact_unreachable', `${file} is not JSON`);
  const { auths = {} } = fieldsIn<{ auths: Record<string, { auth?: string }> }>(text, notJson);
  // Docker keeps the tokens of a browser login under longer paths of the same host, and those are no logins.
  const hostIn = (key: string): string => apiHost(key.replace(/^https?:\/\/|\/.*/g, ''));
  const [, login] =
    Object.entries(auths).find(([key, one]) => hostIn(key) === host && one?.auth && !/\/v1\/\w+-token$/.test(key)) ??
    [];
  return login?.auth && /^[\w+/=]+$/.test(login.auth) ? `Basic ${login.auth}` : undefined;
}

class Repository {
  #headers: Record<string, string> = ACCEPT;

  constructor(
    readonly origin: URL,
    private readonly name: string,
  ) {}

  /** A registry may redirect downloads to any storage host, so the only rule is HTTPS, except within loopback. */
  readonly #requireSecure = (url: URL): void => {
    if (url.protocol !== 'https:' && !(isLoopback(this.origin) && isLoopback(url)))
      throw unreachable(url, 'is not HTTPS');
  };

  async read(path: string, maxBytes: number): Promise<Buffer> {
    const url = new URL(`/v2/${this.name}/${path}`, this.origin);
    let response = await get(url, this.#headers, this.#requireSecure);
    // Only the registry itself may ask for its login, and not the storage that it redirects to.
    if (response.status === 401 && new URL(response.url).origin === url.origin) {
      await response.body?.cancel();
      const authorization = await this.#answer(response.headers.get('www-authenticate') ?? '');
      this.#headers = { ...ACCEPT, ...(authorization && { authorization }) };
      response = await get(url, this.#headers, this.#requireSecure);
    }
    return bodyOf(url, response, maxBytes);
  }

  async #answer(challenge: string): Promise<string | undefined> {
    const login = await basicLogin(this.origin.host);
    const { realm, service } = Object.fromEntries(
      [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map(([, key = '', value]) => [key, value]),
    );
    if (!/^bearer /i.test(challenge) || !realm || !URL.canParse(realm)) return login;
    const url = new URL(realm);
    this.#requireSecure(url);
    if (service) url.searchParams.set('service', service);
    url.searchParams.set('scope', `repository:${this.name}:pull`);
    const response = await get(url, login ? { authorization: login } : {}, this.#requireSecure);
    const body = await bodyOf(url, response, LIMITS.document_bytes);
    const noToken = unreachable(url, 'sent no token');
    const { access_token, token = access_token } = fieldsIn<{ token: string; access_token: string }>(body, noToken);
    if (typeof token !== 'string' || !/^[!-~]+$/.test(token)) throw noToken;
    return `Bearer ${token}`;
  }
}

async function originOf(host: string): Promise<URL> {
  const secure = new URL(`https://${apiHost(host)}`);
  if (!isLoopback(secure)) return secure;
  const answer = await get(new URL('/v2/', secure), {}, () => {}).catch(() => undefined);
  await answer?.body?.cancel();
  return answer ? secure : new URL(`http://${host}`);
}

export async function pull(address: URL, pin: string | undefined): Promise<Buffer> {
  const [, name, tag = 'latest', digest] = REFERENCE.exec(address.pathname) ?? [];
  if (!name) throw new StationError('value_invalid', `${address.href} is not of the form oci://HOST/NAME:TAG`);
  const isOfficialImage = DOCKER_HUB.test(address.host) && !name.includes('/');
  const repository = new Repository(await originOf(address.host), isOfficialImage ? `library/${name}` : name);
  if (pin) return repository.read(`blobs/sha256:${pin}`, LIMITS.artifact_bytes);

  const manifest = await repository.read(`manifests/${digest ?? tag}`, LIMITS.document_bytes);
  const notJson = unreachable(repository.origin, 'sent an answer that is not JSON');
  const { layers } = fieldsIn<{ layers: { digest?: string }[] }>(manifest, notJson);
  const layer = layers?.length === 1 ? layers[0]?.digest : undefined;
  if (!layer || !/^sha256:[0-9a-f]{64}$/.test(layer)) {
    throw new StationError('artifact_invalid', `${address.href} does not have exactly one layer`, {
      hint: 'push the one file with `oras push REFERENCE FILE`',
    });
  }
  return repository.read(`blobs/${layer}`, LIMITS.artifact_bytes);
}
