// `station mcp`: one client, on standard input and output. K8: always a client of the home's owner.
import { realpathSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import type { Server } from '@modelcontextprotocol/server';
import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { linesOf } from '../../../adapters/streams.js';
import { hashOf } from '../../../schemas/digest.js';
import { markNumbers, unmarkNumbers } from '../../../schemas/exact-json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Home } from '../../home/home.js';
import { OwnerClient } from '../../owner/control/client.js';
import type { Placement } from '../../owner/tokens.js';
import { claimPrivateCopy } from './private-copy.js';
import { serverOf } from './server.js';
import { McpSession } from './session.js';
import { listChanged, watchLists } from './watch.js';

/** Resolves when the client closes stdin or sends a signal. */
function disconnection(): Promise<unknown> {
  return new Promise((resolve) => {
    process.stdin.once('end', resolve).once('close', resolve);
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, resolve);
  });
}

/** Standard input and output, on which numbers stay exact. */
function exactTransport(stdout: Writable, progress: (message: string) => void): StdioServerTransport {
  async function* marked(): AsyncIterable<Buffer> {
    const tooLong = (): void => progress(`a message of over ${LIMITS.mcp_line_bytes} bytes was dropped`);
    for await (const line of linesOf(process.stdin, LIMITS.mcp_line_bytes, tooLong))
      yield Buffer.from(`${markNumbers(line)}\n`);
  }
  const output = new Writable({
    decodeStrings: false,
    write: (line: string, _encoding, done) => void stdout.write(unmarkNumbers(line), done),
  });
  // Standard input is destroyed at the end, after the transport has stopped listening.
  const input = Readable.from(marked()).on('error', () => {});
  return new StdioServerTransport(input, output, { maxBufferSize: Infinity });
}

export async function serveOnStdio(
  home: Home,
  user: string,
  options: Placement & { environment: string },
  stdout: Writable,
  progress: (message: string) => void,
): Promise<void> {
  const client = new OwnerClient(home, { via: 'mcp', name: user }, true);
  const { ask } = client;
  const { environment, workspace } = options;
  const key = hashOf([user, environment, workspace && realpathSync.native(workspace)]).slice(0, 12);
  const session = new McpSession(ask, {
    ...options,
    claimCopy: () => claimPrivateCopy(home, key),
    onSkipped: (skipped) =>
      skipped.forEach(({ path, reason }) => progress(`the copy leaves out ${path}, which ${reason}`)),
  });
  const over = new AbortController();
  const disconnected = disconnection();

  try {
    await ask('tools_list', { environment });
    await session.prepare();
    let server: Server | undefined;
    await watchLists(
      ask,
      environment,
      over.signal,
      (list) => void server?.notification(listChanged(list)).catch(() => {}),
    );
    const folder = await session.liveFolder();
    const where = folder === null ? `the allocation ${session.allocation}` : `the live folder ${folder}`;
    progress(`serving ${environment} on standard input and output, in ${where}`);
    const serving = serveStdio(async ({ era }) => (server = await serverOf(session, era === 'modern')), {
      transport: exactTransport(stdout, progress),
      onerror: ({ message }) => progress(message),
    });
    await disconnected;
    await serving.close();
  } finally {
    over.abort();
    const kept = await session.end();
    if (kept) progress(`${kept.reason}, so it is kept: station allocation diff ${kept.allocation}`);
    await client.close();
    process.stdin.destroy();
  }
}
