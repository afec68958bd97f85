// A daemon for a team, and the official client as one of its users.
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from '@modelcontextprotocol/client';
import { atEnd } from '../support/story.js';
import { valueOf } from './remote-server.js';

const REDIRECT = 'http://127.0.0.1:9/back';

export const withIdentity = (repo, { issuer }, more) =>
  repo.edit('station.yaml', { identity: { issuer, scopes: ['tools'], ...more } });

/** Connects with nothing but the environment's address. The client finds the provider, registers itself, and has `browser` sign in. */
export async function asUser(t, daemon, browser, mode = 'legacy') {
  const kept = {};
  const authProvider = {
    redirectUrl: REDIRECT,
    clientMetadata: {
      redirect_uris: [REDIRECT],
      token_endpoint_auth_method: 'none',
      grant_types: ['authorization_code', 'refresh_token'],
    },
    redirectToAuthorization: async (url) =>
      void (kept.answer = (await browser.open(url, { until: REDIRECT })).url.searchParams),
  };
  for (const name of ['ClientInformation', 'Tokens', 'CodeVerifier', 'DiscoveryState']) {
    authProvider[`save${name}`] = (value) => void (kept[name] = value);
    authProvider[name[0].toLowerCase() + name.slice(1)] = () => kept[name];
  }
  const newTransport = () => new StreamableHTTPClientTransport(new URL(`${daemon.address}/mcp/e`), { authProvider });
  const newClient = () => new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
  const first = newTransport();
  await newClient()
    .connect(first)
    .catch((error) => (error instanceof UnauthorizedError ? undefined : Promise.reject(error)));
  await first.finishAuth(kept.answer);
  const [client, transport] = [newClient(), newTransport()];
  atEnd(t, () => client.close());
  await client.connect(transport);
  const use = async (name, input = {}, options = {}) =>
    valueOf(await client.callTool({ name, arguments: input }, options));
  return { client, transport, use, token: kept.Tokens.access_token };
}

export const linkIn = (text) => /http\S+\/sign-in\/\S+/.exec(text)[0];

/** The answer to one `initialize` with this bearer token. */
export async function knock(daemon, token, environment = 'e') {
  const params = { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'test', version: '1' } };
  const response = await fetch(`${daemon.address}/mcp/${environment}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', authorization: `Bearer ${token}` },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params }),
  });
  return { status: response.status, headers: response.headers, text: await response.text() };
}
