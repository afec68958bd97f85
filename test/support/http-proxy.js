// An HTTP proxy on loopback, which behaves as Squid does. It looks up no name, and reaches only the loopback ports in `routes`.
import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { atEnd } from './story.js';

export const PROXY_PASSWORD = 'pr0xy/p@ss-71c4';
export const PROXY_LOGIN = btoa(`operator:${PROXY_PASSWORD}`);

/**
 * `routes` maps HOST:PORT to a port on loopback. With `tls`, a key and a certificate for localhost, the proxy speaks HTTPS.
 * Gives its `url`, with the login; the variables that name it, as `env`; each request's method and target, as `seen`; and its `sockets`.
 */
export async function httpProxy(t, routes, tls) {
  const [seen, sockets] = [[], []];
  const refusalOf = ({ method, url, headers }, target) => {
    seen.push(`${method} ${url}`);
    if (headers['proxy-authorization'] !== `Basic ${PROXY_LOGIN}`) return 407;
    return routes[target] ? undefined : 403;
  };
  const challenge = 'Basic realm="proxy"';
  const server = (tls ? createSecureServer(tls) : createServer())
    .on('connection', (socket) => sockets.push(socket.on('error', () => {})))
    .on('request', (request, response) => {
      const { hostname, port, origin } = new URL(request.url);
      const target = `${hostname}:${port || 80}`;
      const refusal = refusalOf(request, target);
      if (refusal)
        return response.writeHead(refusal, { 'proxy-authenticate': challenge }).end(request.rawHeaders.join('\n'));
      const { 'proxy-authorization': _login, ...headers } = request.headers;
      const path = request.url.slice(origin.length);
      const options = { host: '127.0.0.1', port: routes[target], method: request.method, path, headers, agent: false };
      const onward = forward(options, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
      request.pipe(onward.on('error', () => response.destroy()));
    })
    .on('connect', (request, socket) => {
      const refusal = refusalOf(request, request.url);
      if (refusal)
        return socket.end(`HTTP/1.1 ${refusal} No\r\nproxy-authenticate: ${challenge}\r\ncontent-length: 0\r\n\r\n`);
      socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
      return pipeline(socket, connect(routes[request.url], '127.0.0.1'), socket, () => {});
    });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => (server.close(), sockets.forEach((socket) => socket.destroy())));
  const host = `${tls ? 'localhost' : '127.0.0.1'}:${server.address().port}`;
  const url = `${tls ? 'https' : 'http'}://operator:${encodeURIComponent(PROXY_PASSWORD)}@${host}`;
  return { url, seen, sockets, env: { HTTPS_PROXY: url, HTTP_PROXY: url, NO_PROXY: '', no_proxy: '' } };
}

/** Gives this process the proxy variables in `env`, and no others, until the test ends. */
export function useProxyVariables(t, env) {
  const named = () => Object.entries(process.env).filter(([name]) => /^(https?|no)_proxy$/i.test(name));
  const replace = (variables) => {
    for (const [name] of named()) delete process.env[name];
    Object.assign(process.env, variables);
  };
  const before = Object.fromEntries(named());
  replace(env);
  atEnd(t, () => replace(before));
}
