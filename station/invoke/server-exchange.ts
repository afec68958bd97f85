// One request to a running MCP server, within the call's time. When it has been answered, a local server is stopped.
import { setTimeout as sleep } from 'node:timers/promises';
import { unlessAborted } from '../../schemas/abort.js';
import { problemOf } from '../../schemas/errors.js';
import { mapping } from '../../schemas/guards.js';
import { type CallLimits, LIMITS } from '../../schemas/limits.js';
import type { ServerAnswer } from '../../schemas/server-answer.js';
import type { ClientChannel, McpClient, Server, ServerRequest } from '../ports/mcp.js';
import type { Authority } from './authority.js';
import type { Broker } from './broker.js';
import { CallClock } from './call-clock.js';
import { brokeredChannel } from './server-channel.js';

export interface Exchange {
  request: ServerRequest;
  client: ClientChannel;
  limits: CallLimits;
  authority: Authority;
  broker: Broker;
  /** Set for a replayed call, after whose answer the server runs on for a moment. */
  replay?: { linger_ms: number };
}

/** The JSON-RPC error by which a server asks the client to send its user to a URL. */
const URL_ELICITATION_REQUIRED = -32_042;

function withoutElicitation(answer: ServerAnswer): ServerAnswer {
  const error = answer.error && answer.output?.['error'];
  const asks = mapping(error) && error['code'] === URL_ELICITATION_REQUIRED;
  return asks ? { ...answer, output: { error: { ...error, data: null } } } : answer;
}

/** `check` runs first, within the same time. If this throws, the caller must end the server. */
export async function exchange(
  server: McpClient & Partial<Pick<Server, 'stop' | 'resume'>>,
  call: Exchange,
  check: () => Promise<void>,
): Promise<ServerAnswer> {
  const { request, client, limits, authority, broker } = call;
  const clock = new CallClock(limits.timeout_ms);
  let [waits, over] = [0, false];

  /** A person may take minutes. Meanwhile the server is stopped, and so is its clock. */
  async function waiting<Result>(wait: () => Promise<Result>): Promise<Result> {
    waits++;
    clock.pause();
    void server.stop?.();
    try {
      return await wait();
    } finally {
      if (--waits === 0 && !over) {
        // A resume that was put off until the stop had ended could undo the stop at the end of the call.
        await server.stop?.();
        if (waits === 0 && !over) {
          clock.run();
          server.resume?.();
        }
      }
    }
  }

  async function answered(): Promise<ServerAnswer> {
    await check();
    const answer = await server.request(request, brokeredChannel(client, authority, broker, waiting));
    if (call.replay) await (clock.pause(), sleep(call.replay.linger_ms));
    over = true;
    await server.stop?.();
    return authority.holds('elicitation') ? answer : withoutElicitation(answer);
  }

  clock.run();
  try {
    return await unlessAborted(unlessAborted(answered(), clock.signal), broker.signal);
  } catch (error) {
    over = true;
    if (problemOf(error).code !== 'cancelled') throw error;
    // The server is told, and has a moment to tidy up. It is ended all the same, since it need not obey.
    server.cancel();
    await sleep(LIMITS.server_cancel_ms);
    throw error;
  } finally {
    clock.pause();
  }
}
