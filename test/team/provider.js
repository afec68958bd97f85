// A real OpenID Connect provider on loopback, and a browser for it. It stands for a team's provider, or for a server's own.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { atEnd } from '../support/story.js';

// It warns that Node 20 is unsupported and that its login pages are for development only.
const { warn, info } = console;
console.warn = console.info = () => {};
const { default: Provider } = await import('oidc-provider');
Object.assign(console, { warn, info });

export async function listening(t, handle) {
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  atEnd(t, close);
  return { server, close, origin: `http://127.0.0.1:${server.address().port}` };
}

/** `groups` gives each user's. Access tokens are JWTs for the resource that was asked for, and refresh tokens work once. While its `user_info_status` is set, UserInfo answers with that. */
export async function provider(t, { groups = {}, token_s = 3600, clients } = {}) {
  const { server, close, origin: issuer } = await listening(t);
  const { privateKey } = await generateKeyPair('RS256', { extractable: true });
  const state = { issuer, close, token_s, issued: [], grants: [], revoked: new Set() };
  t.mock.method(console, 'warn', () => {});
  t.mock.method(console, 'info', () => {});
  const oidc = new Provider(issuer, {
    clients,
    jwks: { keys: [{ ...(await exportJWK(privateKey)), kid: 'one' }] },
    cookies: { keys: ['test'] },
    scopes: ['openid', 'offline_access', 'tools'],
    claims: { openid: ['sub'], groups: ['groups'] },
    features: {
      registration: { enabled: true },
      resourceIndicators: {
        enabled: true,
        useGrantedResource: () => true,
        getResourceServerInfo: (_context, audience) => ({
          audience,
          scope: 'tools',
          accessTokenFormat: 'jwt',
          accessTokenTTL: state.token_s,
        }),
      },
    },
    rotateRefreshToken: true,
    findAccount: (_context, sub) =>
      state.revoked.has(sub) ? undefined : { accountId: sub, claims: () => ({ sub, groups: groups[sub] }) },
    extraTokenClaims: (_context, { accountId }) => ({ groups: groups[accountId] ?? [] }),
  });
  oidc.on('grant.success', ({ body, oidc: { params } }) => {
    state.grants.push(params.grant_type);
    state.issued.push(...[body.access_token, body.refresh_token].filter(Boolean));
  });
  const answer = oidc.callback();
  server.on('request', (request, response) =>
    request.url === '/me' && state.user_info_status
      ? response.writeHead(state.user_info_status).end()
      : answer(request, response),
  );
  /** A token that the provider might have issued. */
  state.sign = (claims, key = privateKey) =>
    new SignJWT({ iss: issuer, exp: Math.floor(Date.now() / 1000) + 600, ...claims })
      .setProtectedHeader({ alg: 'RS256', kid: 'one' })
      .sign(key);
  return state;
}

const unescaped = (text) => text.replaceAll(/&#(\d+);/g, (_, code) => String.fromCharCode(code));

/** Keeps cookies, follows redirects, logs in as `user` and consents. It fills a station's form from `fields`. */
export class Browser {
  #cookies = new Map();

  constructor(user, fields = {}) {
    Object.assign(this, { user, fields });
  }

  /** Gives the last page, or with `until` the first address that starts so, unvisited. */
  async open(address, { until, body } = {}) {
    const url = new URL(address);
    if (until && url.href.startsWith(until)) return { url };
    const jar = this.#cookies.get(url.host) ?? this.#cookies.set(url.host, new Map()).get(url.host);
    const headers = { cookie: [...jar].map((pair) => pair.join('=')).join('; ') };
    const response = await fetch(url, { method: body ? 'POST' : 'GET', body, headers, redirect: 'manual' });
    for (const cookie of response.headers.getSetCookie()) jar.set(...cookie.match(/^([^=]+)=([^;]*)/).slice(1));
    const [location, text] = [response.headers.get('location'), await response.text()];
    if (location) return this.open(new URL(location, url), { until });
    const [, action] = /<form[^>]* action="([^"]+)"/.exec(text) ?? [];
    if (!action) return { url, status: response.status, text: unescaped(text) };
    const values = { login: this.user, password: 'any', ...this.fields };
    const inputs = [...text.matchAll(/<input[^>]* name="([^"]+)"(?: value="([^"]*)")?/g)];
    const filled = new URLSearchParams(inputs.map(([, name, value]) => [name, value ?? values[name] ?? '']));
    return this.open(new URL(unescaped(action), url), { until, body: filled });
  }
}
