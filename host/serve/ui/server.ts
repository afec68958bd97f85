// The web page over HTTP: its public shell, which holds no data, and the requests that the page makes.
import { readFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { parseJson } from '../../../adapters/fallible.js';
import { readAtMost } from '../../../adapters/streams.js';
import { type Code, problemOf, StationError } from '../../../schemas/errors.js';
import { isLoopback } from '../../../schemas/hosts.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Asker } from '../../owner/context.js';
import type { OwnerServer } from '../../owner/control/owner-server.js';
import { type RouteAnswer, UI_PATH } from '../http.js';
import { answerRequest, type UiDeps } from './api.js';
import { Drawings } from './drawings.js';
import { Readers } from './readers.js';
import { Sessions } from './sessions.js';
import { Versions } from './versions.js';

/** What `scripts/bundle-ui.js` makes, by its path below the page's. */
const FILES = new Map([
  ['', { file: 'index.html', type: 'text/html' }],
  ['app.js', { file: 'app.js', type: 'text/javascript' }],
  ['app.css', { file: 'app.css', type: 'text/css' }],
  ['icon.svg', { file: 'icon.svg', type: 'image/svg+xml' }],
]);

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

const STATUSES: Partial<Record<Code, number>> = {
  usage: 400,
  session_missing: 401,
  role_missing: 403,
  plugin_unknown: 404,
  invocation_unknown: 404,
  allocation_unknown: 404,
  queue_full: 429,
  owner_leaving: 503,
};

const typed = (status: number, type: string, body: string): RouteAnswer => ({
  status,
  body,
  headers: { 'content-type': `${type}; charset=utf-8` },
});

export class UiServer {
  readonly #deps: UiDeps;
  readonly #url: URL;

  /** `url` is where users reach the daemon. */
  constructor(ownerServer: OwnerServer, url: string) {
    const { owner } = ownerServer;
    this.#url = new URL(url);
    this.#deps = {
      ownerServer,
      sessions: new Sessions(owner.ledger, url + UI_PATH),
      versions: new Versions(owner),
      readers: new Readers(owner.home),
      drawings: new Drawings(owner),
    };
  }

  link(asker: Asker): ReturnType<Sessions['link']> {
    return this.#deps.sessions.link(asker);
  }

  async answer(request: IncomingMessage): Promise<RouteAnswer> {
    const answer = this.#refusal(request) ?? (await this.#route(request));
    return { ...answer, headers: { ...HEADERS, ...answer.headers } };
  }

  close(): Promise<void> {
    return this.#deps.readers.close();
  }

  /** A site that points its own name at this address sends that name as the host. A loopback name is no site's, so a tunnel works. */
  #refusal({ headers: { host = '', origin } }: IncomingMessage): RouteAnswer | undefined {
    const asked = URL.parse(`${this.#url.protocol}//${host}`);
    if (!asked || !(asked.host === this.#url.host || isLoopback(asked)))
      return { status: 403, body: 'the page is not served under this name: give `station serve` its address as --url' };
    if (origin !== undefined && origin !== this.#url.origin && !(isLoopback(asked) && origin === `http://${host}`))
      return { status: 403, body: 'the request comes from another site' };
    return undefined;
  }

  async #route(request: IncomingMessage): Promise<RouteAnswer> {
    const path = request.url?.split('?')[0]?.slice(UI_PATH.length) ?? '';
    const [name, shell] = [/^api\/(\w+)$/.exec(path)?.[1], FILES.get(path)];
    const method = shell ? 'GET' : 'POST';
    if (!shell && name === undefined) return { status: 404, body: `the page is at ${UI_PATH}` };
    if (method !== (request.method === 'HEAD' ? 'GET' : request.method))
      return { status: 405, body: `use ${method}`, headers: { allow: method } };
    if (!shell) return this.#api(name ?? '', request);
    return typed(200, shell.type, await readFile(new URL(`../../../ui/${shell.file}`, import.meta.url), 'utf8'));
  }

  async #api(name: string, request: IncomingMessage): Promise<RouteAnswer> {
    const tooLarge = new StationError('usage', `the request is larger than ${LIMITS.ui_request_bytes} bytes`);
    try {
      const fields = parseJson(String(await readAtMost(request, LIMITS.ui_request_bytes, tooLarge)));
      const result = await answerRequest(this.#deps, name, request.headers.authorization, fields);
      return typed(200, 'application/json', JSON.stringify({ result }));
    } catch (error) {
      const found = problemOf(error);
      if (found.code === 'internal') throw error;
      return typed(STATUSES[found.code] ?? 409, 'application/json', JSON.stringify({ error: found }));
    }
  }
}
