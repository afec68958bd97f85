// A remote MCP server on loopback, built on the official SDK, and the means to put it in a config repo.
import { randomUUID } from 'node:crypto';
import { PassThrough } from 'node:stream';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { Server as OldServer } from '@modelcontextprotocol/sdk/server/index.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { createMcpHandler, Server } from '@modelcontextprotocol/server';
import { createRemoteJWKSet, jwtVerify } from 'jose';
import { cli, start } from '../support/cli.js';
import { eventually } from '../support/story.js';
import { listening } from './provider.js';

const NAMES = ['whoami', 'echo', 'hang', 'ask'];
export const PINS = {
  commands: NAMES.map((name) => `r.${name}`),
  tools: NAMES.map((name) => ({ name, description: 'Plain', input_schema: { type: 'object' } })),
  server: { features: [] },
};

const INFO = [{ name: 'remote', version: '1' }, { capabilities: { tools: {} } }];
const text = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });

/**
 * `kind` is `sessions` (Streamable HTTP before 2026-07-28), `modern` (that version alone) or `sse`. With `issuer` it takes that
 * provider's tokens, and with `keys` those, each naming its holder. `intercept` may answer a request in its place.
 */
export async function remoteServer(t, { kind = 'sessions', issuer, keys } = {}) {
  const remote = {
    tools: PINS.tools.map(({ input_schema, ...tool }) => ({ ...tool, inputSchema: input_schema })),
    sessions: new Map(),
    /** The headers of each request, and the name of each tool that ran. */
    heard: [],
    ran: [],
    metadata: {},
    keys,
  };
  const call = async ({ name, arguments: input }, auth, signal, elicit) => {
    remote.ran.push(name);
    if (name === 'hang') await new Promise((resolve) => signal.addEventListener('abort', resolve));
    if (name === 'ask')
      return text(await elicit({ message: 'Sure?', requestedSchema: { type: 'object', properties: {} } }));
    return text(name === 'whoami' ? { user: auth?.clientId ?? null, token: auth?.token } : input);
  };
  const withSession = async (transport) => {
    const server = new OldServer(...INFO);
    server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: remote.tools }));
    server.setRequestHandler(CallToolRequestSchema, ({ params }, { authInfo, signal, requestId }) =>
      call(params, authInfo, signal, (asked) => server.elicitInput(asked, { relatedRequestId: requestId })),
    );
    await server.connect(transport);
    return transport;
  };
  const modern = createMcpHandler(
    () => {
      const server = new Server(...INFO);
      server.setRequestHandler('tools/list', () => ({ tools: remote.tools }));
      server.setRequestHandler('tools/call', ({ params }, { http, mcpReq }) =>
        call(params, http.authInfo, mcpReq.signal),
      );
      return server;
    },
    { legacy: 'reject' },
  );
  const serve = {
    modern: toNodeHandler(modern),
    async sessions(request, response) {
      const id = request.headers['mcp-session-id'];
      if (id && !remote.sessions.has(id)) return response.writeHead(404).end();
      const fresh = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (given) => remote.sessions.set(given, fresh),
        onsessionclosed: (given) => remote.sessions.delete(given),
      });
      return (remote.sessions.get(id) ?? (await withSession(fresh))).handleRequest(request, response);
    },
    async sse(request, response) {
      const known = remote.sessions.get(new URL(request.url, remote.url).searchParams.get('sessionId'));
      if (request.method === 'POST')
        return known ? known.handlePostMessage(request, response) : response.writeHead(405).end();
      const transport = new SSEServerTransport('/messages', response);
      remote.sessions.set(transport.sessionId, transport);
      return withSession(transport);
    },
  };
  const jwks = issuer && createRemoteJWKSet(new URL(`${issuer}/jwks`));
  const holderOf = async (token) =>
    issuer
      ? jwtVerify(token, jwks, { issuer, audience: remote.url }).then(
          ({ payload }) => payload.sub,
          () => undefined,
        )
      : remote.keys[token];

  const { origin, close } = await listening(t, async (request, response) => {
    remote.heard.push(request.headers);
    if (await remote.intercept?.(request, response)) return;
    if (request.url.startsWith('/.well-known/')) {
      if (!issuer || !request.url.includes('oauth-protected-resource')) return response.writeHead(404).end();
      const metadata = {
        resource: remote.url,
        authorization_servers: [issuer],
        scopes_supported: ['tools'],
        ...remote.metadata,
      };
      return response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(metadata));
    }
    if (issuer || keys) {
      const token = request.headers['x-api-key'] ?? request.headers.authorization?.replace('Bearer ', '') ?? '';
      const clientId = token === remote.refused ? undefined : await holderOf(token);
      const where = remote.metadata_url ?? `${origin}/.well-known/oauth-protected-resource/mcp`;
      if (!clientId)
        return response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${where}"` }).end();
      request.auth = { token, clientId, scopes: [] };
    }
    return serve[kind](request, response);
  });
  return Object.assign(remote, { origin, close, url: `${origin}/mcp` });
}

/** The plugin `r`. `remote` adds to that key of its grant. */
export function remotePlugin(repo, url, { manifest, remote, ...grant } = {}) {
  return repo
    .document('plugins/r.yaml', 'Plugin', { id: 'r', version: '1', runtime: 'mcp-http', url, ...PINS, ...manifest })
    .document('grants/r.yaml', 'Grant', { plugin: 'r', remote: { url, ...remote }, ...grant });
}

/** The value in a result of the server's, or else the result's text. */
export function valueOf({ content: [{ text: said }], isError }) {
  return isError ? said : JSON.parse(said);
}

/** Runs a command that asks for a sign-in, and has `browser` do it. One with `paste` gives a line for standard input. */
export async function signingIn(words, options, browser) {
  const input = browser.paste && new PassThrough();
  const { child, seen, done } = start(words, { ...options, input });
  const address = await eventually(() => /^ {2}(http\S+)$/m.exec(seen.stderr)?.[1] ?? child.exitCode !== null);
  if (address !== true) await (input ? input.write(await browser.paste(address)) : browser.open(address));
  return done;
}

export const inRepo = (repo, words, env) => cli(words, { cwd: repo.directory, env });
