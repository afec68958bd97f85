// A loopback TCP server that records what it is sent.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { atEnd } from './story.js';

/** With `silent`, it accepts connections and never answers. */
export async function listener(t, { silent = false } = {}) {
  const state = { received: '', sockets: [] };
  const server = createServer((socket) => {
    state.sockets.push(socket.on('error', () => {}));
    if (!silent) socket.on('data', (data) => ((state.received += data), socket.end('ok')));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => (server.close(), state.sockets.forEach((socket) => socket.destroy()));
  atEnd(t, close);
  return Object.assign(state, { host: `127.0.0.1:${server.address().port}`, close });
}
