// The daemon's one listener.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';

export interface Address {
  host: string;
  port: number;
}

export interface RouteAnswer {
  status: number;
  body: string;
  headers?: Record<string, string>;
}

export interface Route {
  method: 'GET' | 'POST';
  answer(request: IncomingMessage): RouteAnswer | Promise<RouteAnswer>;
}

/** `name` is the last part of the path. It gives undefined if it has written the response itself. */
type CallerRoute = (
  name: string,
  request: IncomingMessage,
  response: ServerResponse,
) => Promise<RouteAnswer | undefined>;

export type CallerRoutes = Record<'mcp' | 'metadata' | 'signIn', CallerRoute>;

export const METADATA_PATH = '/.well-known/oauth-protected-resource';

const CALLER_FOLDERS = new Map<string, keyof CallerRoutes>([
  ['/mcp', 'mcp'],
  [`${METADATA_PATH}/mcp`, 'metadata'],
  ['/sign-in', 'signIn'],
]);

export const UI_PATH = '/ui/';

/** What is loaded only when the first request for it comes. */
interface LazyRoutes {
  callers: () => Promise<CallerRoutes>;
  ui: () => Promise<Pick<Route, 'answer'>>;
}

interface Listener {
  url: string;
  close(): void;
}

async function dispatch(
  routes: Map<string, Route>,
  ui: LazyRoutes['ui'],
  request: IncomingMessage,
): Promise<RouteAnswer> {
  const path = request.url?.split('?')[0] ?? '';
  if (path.startsWith(UI_PATH)) return (await ui()).answer(request);
  // The address is relative, since a proxy may serve the daemon below a path.
  if (path === '/' || `${path}/` === UI_PATH) return { status: 303, body: '', headers: { location: `.${UI_PATH}` } };
  const route = routes.get(path);
  if (!route)
    return { status: 404, body: `the paths are ${[...routes.keys()].join(', ')}, ${UI_PATH}, /mcp/ENVIRONMENT` };
  if (route.method !== (request.method === 'HEAD' ? 'GET' : request.method))
    return { status: 405, body: `use ${route.method}`, headers: { allow: route.method } };
  return route.answer(request);
}

export async function listen(
  { host, port }: Address,
  routes: Map<string, Route>,
  { callers, ui }: LazyRoutes,
  onFault: (error: unknown) => void,
): Promise<Listener> {
  const timeouts = { requestTimeout: LIMITS.http_request_ms, connectionsCheckingInterval: LIMITS.http_request_ms };
  const server = createServer(timeouts, (request, response) => {
    const [, folder = '', name = ''] = /^([^?]*)\/([\w-]+)\/?(?:\?|$)/.exec(request.url ?? '') ?? [];
    const route = CALLER_FOLDERS.get(folder);
    void (route ? callers().then((served) => served[route](name, request, response)) : dispatch(routes, ui, request))
      .catch((error: unknown): RouteAnswer => {
        // A client that hangs up is no fault of the station's.
        if (error !== request.errored) onFault(error);
        return { status: 500, body: "the station's log says why" };
      })
      .then((answer) => {
        if (!answer || response.headersSent) return void response.end();
        const { status, body, headers } = answer;
        response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8', ...headers }).end(`${body}\n`);
      });
  });
  server.maxConnections = LIMITS.http_connections;
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new StationError('listen_failed', `cannot listen on ${host}:${port}: ${messageOf(error)}`);
  });
  server.on('error', onFault);
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`,
    close: () => server.close().closeAllConnections(),
  };
}
