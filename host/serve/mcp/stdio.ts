// `station mcp`: one client, on standard input and output. K8: always a client of the home's owner.
import type { Server } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import type { Home } from '../../home/home.js';
import { OwnerClient } from '../../owner/control/client.js';
import { watchTools, type SessionOptions, McpSession } from './session.js';
import { serverOf } from './server.js';

/** The client has hung up, or wants the process gone. */
function departure(): Promise<unknown> {
  return new Promise((resolve) => {
    process.stdin.once('end', resolve).once('close', resolve);
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, resolve);
  });
}

export async function serveOnStdio(
  home: Home,
  user: string,
  terms: SessionOptions,
  tell: (message: string) => void,
): Promise<void> {
  const session = new OwnerClient(home, { via: 'mcp', name: user }, true);
  const { ask } = session;
  const visit = new McpSession(ask, terms);
  const over = new AbortController();
  const departed = departure();

  try {
    await visit.tools();
    await visit.prepare();
    let server: Server | undefined;
    await watchTools(ask, terms.environment, over.signal, () => void server?.sendToolListChanged().catch(() => {}));
    tell(`serving ${terms.environment} on standard input and output, in the allocation ${visit.allocation}`);
    const serving = serveStdio(() => (server = serverOf(visit)), { onerror: ({ message }) => tell(message) });
    await departed;
    await serving.close();
  } finally {
    over.abort();
    const reason = await visit.end();
    if (reason) tell(`${reason}, so it is kept: station allocation diff ${visit.allocation}`);
    await session.close();
    process.stdin.destroy();
  }
}
