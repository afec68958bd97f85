// The pull side of the OCI distribution protocol, for artifacts that are one file in one layer.
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { bodyOf, get, unreachable } from './get.js';

const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const REFERENCE = /^\/([a-z0-9._/-]+?)(?::([\w.-]+))?(?:@(sha256:[0-9a-f]{64}))?$/;

interface Login {
  auth?: string;
}

const isLoopback = ({ hostname }: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);

/** Read at each use, so that a new login needs no restart. */
async function basicLogin(host: string): Promise<string | undefined> {
  const file = join(process.env['DOCKER_CONFIG'] || join(homedir(), '.docker'), 'config.json');
  const text = await readFile(file, 'utf8').catch(() => '{}');
  const { auths = {} } = parsed<{ auths?: Record<string, Login> }>(
    text,
    () => new StationError('artifact_unreachable', `${file} is not JSON`),
  );
  const [, login] = Object.entries(auths).find(([name]) => name.replace(/^https?:\/\/|\/.*/g, '') === host) ?? [];
  return login?.auth && /^[\w+/=]+$/.test(login.auth) ? `Basic ${login.auth}` : undefined;
}

/** The parser's own message would quote the text, which may be a secret. */
function parsed<Value>(text: string, failure: () => StationError): Value {
  try {
    return Object(JSON.parse(text)) as Value;
  } catch {
    throw failure();
  }
}

class Repository {
  #authorization: string | undefined;

  constructor(
    private readonly origin: URL,
    private readonly name: string,
  ) {}

  /** Registries send downloads to storage of their own choosing, so the only rule is that it is no less private. */
  readonly #requireSecure = (url: URL): void => {
    if (url.protocol !== 'https:' && !(isLoopback(this.origin) && isLoopback(url)))
      throw unreachable(url, 'is not HTTPS');
  };

  async read(path: string, maxBytes: number): Promise<Buffer> {
    const url = new URL(`/v2/${this.name}/${path}`, this.origin);
    const attempt = (): Promise<Response> =>
      get(
        url,
        { accept: `${MANIFEST}, */*`, ...(this.#authorization && { authorization: this.#authorization }) },
        this.#requireSecure,
      );
    let response = await attempt();
    // Only the registry itself may ask for its login, and not the storage that it redirects to.
    if (response.status === 401 && new URL(response.url).origin === url.origin) {
      await response.body?.cancel();
      this.#authorization = await this.#answer(response.headers.get('www-authenticate') ?? '');
      response = await attempt();
    }
    return bodyOf(url, response, maxBytes);
  }

  async json<Value>(path: string): Promise<Value> {
    return parsed((await this.read(path, LIMITS.document_bytes)).toString(), () =>
      unreachable(this.origin, 'sent an answer that is not JSON'),
    );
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
    const body = await bodyOf(
      url,
      await get(url, login ? { authorization: login } : {}, this.#requireSecure),
      LIMITS.document_bytes,
    );
    const { access_token, token = access_token } = parsed<{ token?: string; access_token?: string }>(
      body.toString(),
      () => unreachable(url, 'sent no token'),
    );
    if (typeof token !== 'string' || !/^[!-~]+$/.test(token)) throw unreachable(url, 'sent no token');
    return `Bearer ${token}`;
  }
}

async function originOf(host: string): Promise<URL> {
  const secure = new URL(`https://${host === 'docker.io' ? 'registry-1.docker.io' : host}`);
  if (!isLoopback(secure)) return secure;
  const answer = await get(new URL('/v2/', secure), {}, () => {}).catch(() => undefined);
  await answer?.body?.cancel();
  return answer ? secure : new URL(`http://${host}`);
}

export async function pull(address: URL, pin: string | undefined): Promise<Buffer> {
  const [, name, tag = 'latest', digest] = REFERENCE.exec(address.pathname) ?? [];
  if (!name) throw new StationError('value_invalid', `${address.href} is not of the form oci://HOST/NAME:TAG`);
  const repository = new Repository(await originOf(address.host), name);
  if (pin) return repository.read(`blobs/sha256:${pin}`, LIMITS.artifact_bytes);

  const { layers } = await repository.json<{ layers?: { digest?: string }[] }>(`manifests/${digest ?? tag}`);
  const layer = layers?.length === 1 ? layers[0]?.digest : undefined;
  if (!layer || !/^sha256:[0-9a-f]{64}$/.test(layer)) {
    throw new StationError('artifact_invalid', `${address.href} does not have exactly one layer`, {
      hint: 'push the one file with `oras push REFERENCE FILE`',
    });
  }
  return repository.read(`blobs/${layer}`, LIMITS.artifact_bytes);
}
