// `station mcp`: one client, on standard input and output. K8: always a client of the home's owner.
import type { Server } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { Session } from '../control/session.js';
import type { Home } from '../home.js';
import { watchTools } from './changes.js';
import { serverOf } from './server.js';
import { Visit, type Ask, type Terms } from './visit.js';

/** The client has hung up, or wants the process gone. */
function departure(): Promise<unknown> {
  return new Promise((resolve) => {
    process.stdin.once('end', resolve).once('close', resolve);
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, resolve);
  });
}

export async function serveOnStdio(home: Home, terms: Terms, tell: (message: string) => void): Promise<void> {
  const session = new Session(home, true);
  const ask: Ask = (...question) => session.ask(...question);
  const visit = new Visit(ask, terms);
  const over = new AbortController();
  const departed = departure();
  // The client may close this pipe as it leaves, and there is still tidying to do.
  process.stderr.on('error', () => {});
  try {
    await visit.tools();
    await visit.prepare();
    let server: Server | undefined;
    await watchTools(ask, terms.environment, over.signal, () => void server?.sendToolListChanged().catch(() => {}));
    tell(`serving ${terms.environment} on standard input and output, in the allocation ${visit.allocation}`);
    const serving = serveStdio(
      () => {
        server = serverOf(visit);
        return server;
      },
      { onerror: ({ message }) => tell(message) },
    );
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
