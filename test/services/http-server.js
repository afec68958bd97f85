// A loopback server that remembers what it was asked, and a secret in a file.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { atEnd, scratch } from '../support/story.js';

export const SECRET = 'tok_9fK/x+Q"z&7~>>?Lm2=';

export async function serve(t, handle = (request, response) => response.end('ok')) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const asked = { method, url, headers, body: await text(request), closed: false };
    seen.push(asked);
    response.on('close', () => (asked.closed = true));
    handle(asked, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close().closeAllConnections());
  return { origin: `http://127.0.0.1:${server.address().port}`, seen };
}

export function secretFile(t, content = `${SECRET}\n`) {
  const directory = scratch(t);
  writeFileSync(join(directory, 'token'), content);
  return join(directory, 'token');
}
