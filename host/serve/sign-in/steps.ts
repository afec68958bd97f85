// A browser's way from a link to a stored credential. It first shows that it belongs to the link's caller. Otherwise one caller
// could send their link to another, and get that one's account. A cookie keeps every later step to the same browser.
import type { IncomingMessage } from 'node:http';
import { LRUCache } from 'lru-cache';
import { readAtMost } from '../../../adapters/streams.js';
import { type Holder, holderOf } from '../../../schemas/callers.js';
import { problemOf, StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { callerSecrets } from '../../../schemas/remote.js';
import type { Serving } from '../../../station/registry/registry.js';
import { callerOf } from '../../owner/context.js';
import { beginOAuth, finishOAuth } from '../../owner/operations/callers.js';
import type { Owner } from '../../owner/owner.js';
import type { RouteAnswer } from '../http.js';
import type { Admission } from '../mcp/admission.js';
import { type Link, type Links, randomId } from './links.js';
import { form, page, redirect } from './pages.js';

/** The paths below /sign-in/ at which a browser comes back: from the identity provider, from a server's issuer, and with a form. */
const RETURNS = ['identity', 'server', 'form'] as const;
type Return = (typeof RETURNS)[number];

interface Visit {
  link: Link;
  /** The value of its cookie. */
  browser: string;
}

interface Step extends Visit {
  at: Return;
  take(answer: URLSearchParams): Promise<RouteAnswer>;
}

const failed = (why: string): StationError => new StationError('sign_in_failed', why);
const holderIn = ({ admitted }: Link): Holder => holderOf(callerOf(admitted), admitted.user?.identity);
const addressOf = ({ link }: Visit, at: Return): string => `${link.admitted.url}/sign-in/${at}`;

export class SignInSteps {
  /** By the `state` with which the browser will come back. */
  readonly #steps = new LRUCache<string, Step>({ max: LIMITS.sign_in_steps, ttl: LIMITS.sign_in_ms });

  constructor(
    private readonly owner: Owner,
    private readonly admission: Admission,
    private readonly links: Links,
  ) {}

  /** `name` is the last part of the path: a link's id, or one of `RETURNS`. */
  async answer(name: string, request: IncomingMessage): Promise<RouteAnswer> {
    const at = RETURNS.find((one) => one === name);
    const method = at === 'form' ? 'POST' : 'GET';
    if (request.method !== method) return { status: 405, body: `use ${method}`, headers: { allow: method } };
    try {
      return await (at ? this.#resume(at, request) : this.#open(name));
    } catch (error) {
      const { code, message, hint } = problemOf(error);
      if (code === 'internal') throw error;
      return page(
        code === 'sign_in_failed' || code === 'token_refused' ? 403 : 502,
        'The sign-in has failed',
        `${message}. Next: ${hint}.`,
      );
    }
  }

  /** The prefix keeps a neighbouring host from setting the cookie. Browsers take it only over HTTPS. */
  #cookie({ link: { id, admitted }, browser }: Visit): { pair: string; attributes: string } {
    const secure = admitted.url.startsWith('https:');
    return {
      pair: `${secure ? '__Host-' : ''}station-${id.slice(0, 8)}=${browser}`,
      attributes: `Path=/; HttpOnly; SameSite=Lax; Max-Age=${Math.ceil(LIMITS.sign_in_ms / 1000)}${secure ? '; Secure' : ''}`,
    };
  }

  async #open(id: string): Promise<RouteAnswer> {
    const link = this.links.get(id);
    if (!link) return page(404, 'This link has ended', 'Call the tool again to get a new one.');
    const visit = { link, browser: randomId() };
    this.#serving(link);
    const answer = await (link.admitted.user ? this.#askProvider(visit, link.admitted.user) : this.#askToken(visit));
    const { pair, attributes } = this.#cookie(visit);
    return { ...answer, headers: { ...answer.headers, 'set-cookie': `${pair}; ${attributes}` } };
  }

  async #resume(at: Return, request: IncomingMessage): Promise<RouteAnswer> {
    const query = new URL(request.url ?? '', 'http://station').searchParams;
    const state = query.get('state') ?? '';
    const step = this.#steps.get(state);
    if (step?.at !== at) throw failed('this sign-in has ended, or took too long');
    this.#steps.delete(state);
    if (!request.headers.cookie?.split(/; */).includes(this.#cookie(step).pair))
      throw failed('this sign-in was begun in another browser');
    const body = await readAtMost(request, LIMITS.sign_in_form_bytes, failed('the form is too large'));
    this.#serving(step.link);
    return step.take(at === 'form' ? new URLSearchParams(body.toString()) : query);
  }

  /** A link has one step at a time. */
  #expect(visit: Visit, state: string, at: Return, take: Step['take']): void {
    for (const [key, step] of this.#steps) if (step.link.id === visit.link.id) this.#steps.delete(key);
    this.#steps.set(state, { link: visit.link, browser: visit.browser, at, take });
  }

  /** It throws if the caller or the plugin has gone since the link was made. */
  #serving({ admitted, plugin }: Link): Serving {
    const serving = this.owner.station.registry.serving(plugin);
    if (!admitted.isAllowed()) throw failed(`${callerOf(admitted)} may no longer call ${admitted.environment}`);
    if (!serving || serving.grant.disabled) throw failed(`${plugin} no longer serves`);
    return serving;
  }

  #form(visit: Visit, text: string, names: string[], take: Step['take']): RouteAnswer {
    const state = randomId();
    this.#expect(visit, state, 'form', take);
    return form(`Sign in to ${visit.link.plugin}`, text, `${addressOf(visit, 'form')}?state=${state}`, names);
  }

  async #askProvider(visit: Visit, user: NonNullable<Link['admitted']['user']>): Promise<RouteAnswer> {
    const provider = await this.admission.providerOf(user.identity);
    const flow = await provider.beginSignIn(addressOf(visit, 'identity'));
    this.#expect(visit, flow.state, 'identity', async (answer) => {
      if (await provider.isSignedInAs(user, flow, answer)) return this.#askSecrets(visit);
      throw new StationError('sign_in_failed', 'this link was made for another user', {
        hint: 'call the tool yourself, and open the link that you get',
      });
    });
    return redirect(flow.url);
  }

  #askToken(visit: Visit): RouteAnswer {
    const { asker } = visit.link.admitted;
    const text = `Paste the token ${asker.name} from your own MCP client's config. Whoever holds it will act with your account, so stop here if someone sent you this link or that token.`;
    return this.#form(visit, text, ['token'], (answer) => {
      const token = this.owner.tokens.find(
        answer
          .get('token')
          ?.trim()
          .replace(/^Bearer +/i, '') ?? '',
      );
      if (token?.name !== asker.name) throw failed('this link was made for another token');
      return this.#askSecrets(visit);
    });
  }

  async #askSecrets(visit: Visit): Promise<RouteAnswer> {
    const { link } = visit;
    const serving = this.#serving(link);
    const names = callerSecrets(serving.grant);
    if (names.length === 0) return this.#askIssuer(visit);
    const goesTo = serving.manifest.url ?? `the server ${link.plugin} on this station`;
    return this.#form(
      visit,
      `These go to ${goesTo}, and only with calls by ${callerOf(link.admitted)}.`,
      names,
      (answer) => {
        this.owner.station.credentials.saveSecrets(serving, holderIn(link), new Map(answer));
        return this.#askIssuer(visit);
      },
    );
  }

  /** Only an operator signs in to a shared account. */
  async #askIssuer(visit: Visit): Promise<RouteAnswer> {
    const { link } = visit;
    if (this.#serving(link).grant.remote?.oauth?.account !== 'per-caller') return this.#finish(link);
    const flow = await beginOAuth(this.owner, link.plugin, addressOf(visit, 'server'));
    this.#expect(visit, flow.state, 'server', async (answer) => {
      await finishOAuth(this.owner, link.plugin, holderIn(link), flow, answer);
      return this.#finish(link);
    });
    return redirect(flow.url);
  }

  #finish(link: Link): RouteAnswer {
    this.links.finish(link);
    return page(
      200,
      `Signed in to ${link.plugin}`,
      `Calls by ${callerOf(link.admitted)} now use this sign-in. Close this page, and call the tool again.`,
    );
  }
}
