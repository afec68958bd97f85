// `station mcp`: one client, on standard input and output. K8: always a client of the home's owner.
import type { Server } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import type { Home } from '../../home/home.js';
import { OwnerClient } from '../../owner/control/client.js';
import { watchTools, type SessionOptions, McpSession } from './session.js';
import { serverOf } from './server.js';

/** Resolves when the client closes stdin or sends a signal. */
function disconnection(): Promise<unknown> {
  return new Promise((resolve) => {
    process.stdin.once('end', resolve).once('close', resolve);
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, resolve);
  });
}

export async function serveOnStdio(
  home: Home,
  user: string,
  options: SessionOptions,
  progress: (message: string) => void,
): Promise<void> {
  const client = new OwnerClient(home, { via: 'mcp', name: user }, true);
  const { ask } = client;
  const session = new McpSession(ask, options);
  const over = new AbortController();
  const disconnected = disconnection();

  try {
    await session.tools();
    await session.prepare();
    let server: Server | undefined;
    await watchTools(ask, options.environment, over.signal, () => void server?.sendToolListChanged().catch(() => {}));
    progress(`serving ${options.environment} on standard input and output, in the allocation ${session.allocation}`);
    const serving = serveStdio(() => (server = serverOf(session)), { onerror: ({ message }) => progress(message) });
    await disconnected;
    await serving.close();
  } finally {
    over.abort();
    const reason = await session.end();
    if (reason) progress(`${reason}, so it is kept: station allocation diff ${session.allocation}`);
    await client.close();
    process.stdin.destroy();
  }
}
