// MCP's stdio transport, over a sandboxed process.
import type { Client, JSONRPCMessage, Transport } from '@modelcontextprotocol/client';
import { type Code, messageOf, StationError } from '../../../schemas/errors.js';
import { parseExact, stringifyExact } from '../../../schemas/exact-json.js';
import { mapping } from '../../../schemas/guards.js';
import { nestsDeeper } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Confined } from '../../../station/ports/sandbox.js';
import { stderrTail } from '../../confined.js';
import { orUndefined } from '../../fallible.js';
import { linesOf } from '../../streams.js';
import type { Link } from './client.js';
import { adviceOnExit, causeIn } from './diagnosis.js';
import { badListing } from './listing.js';
import { type NewClient, ProtocolError, UNTIMED } from './session.js';

export class ProcessTransport implements Transport, Link {
  onmessage?: Transport['onmessage'];
  onclose?: () => void;
  /** Called when a message turns out to be too large to keep. */
  onTooLarge?: () => void;
  readonly #failure = new AbortController();
  readonly #stderr: () => string;
  #handshakeId: unknown;

  constructor(
    private readonly process: Confined,
    readonly scrub: (text: string) => string,
  ) {
    process.stdin.on('error', () => {});
    this.#stderr = stderrTail(process, 2 * LIMITS.server_stderr_chars);
    this.#read().catch((error: unknown) => {
      this.#failure.abort(error);
      process.kill();
      this.onclose?.();
    });
  }

  /** Aborts, with the reason, once the server has exited or has broken the protocol. */
  get failure(): AbortSignal {
    return this.#failure.signal;
  }

  /** The end of the server's standard error. Twice as much is kept, so that no secret is cut in two before it is scrubbed. */
  log(): string {
    const whole = this.#stderr();
    const text = this.scrub(whole);
    return whole.length > LIMITS.server_stderr_chars ? text.slice(-text.length / 2) : text;
  }

  /** The older handshake comes first, because many servers exit at any other first request. */
  async connect(newClient: NewClient): Promise<Client> {
    const legacy = newClient('legacy');
    try {
      await legacy.connect(this, UNTIMED);
      return legacy;
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      await legacy.close();
      const modern = newClient('auto');
      await modern
        .connect(this, UNTIMED)
        .catch(() => Promise.reject(badListing(`refused initialize: ${error.message}`)));
      return modern;
    }
  }

  explain(error: unknown, code: Code): StationError {
    return new StationError(code, `the server's answer cannot be used: ${messageOf(error)}`);
  }

  async start(): Promise<void> {}

  /** The process outlives a client, so that another can try a newer protocol on it. */
  async close(): Promise<void> {
    this.onclose?.();
    this.onmessage = this.onclose = undefined;
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if ('method' in message && message.method === 'initialize' && 'id' in message) this.#handshakeId = message.id;
    this.process.stdin.write(`${stringifyExact(message)}\n`);
  }

  async #read(): Promise<never> {
    for await (const line of linesOf(this.process.stdout, LIMITS.server_message_bytes, () => this.onTooLarge?.())) {
      // Lines that are not JSON are skipped, as other clients do: servers print banners and logs among their messages.
      const message = line.startsWith('{') && orUndefined(() => parseExact(line));
      if (!mapping(message)) continue;
      if (nestsDeeper(message, LIMITS.nesting_depth))
        throw new StationError('output_invalid', `a message nests more than ${LIMITS.nesting_depth} levels deep`);
      if (this.process.stdin.writableLength > 2 * LIMITS.input_bytes)
        throw new StationError('output_invalid', 'the server sends requests and does not read the answers');
      // The library refuses a server that leaves these out of its handshake, and the station needs neither.
      if (message['id'] === this.#handshakeId && mapping(message['result']) && 'protocolVersion' in message['result'])
        message['result'] = { capabilities: {}, ...message['result'], serverInfo: { name: 'server', version: '0' } };
      this.onmessage?.(message as JSONRPCMessage);
    }
    const { code, signal, limit } = await this.process.ended;
    if (limit) throw StationError.from(limit);
    const cause = causeIn(this.log());
    const how = signal ? `was killed by ${signal}` : `exited with ${code}`;
    throw new StationError('plugin_trapped', `the server ${how}${cause && `: ${cause}`}`, {
      hint: adviceOnExit(cause || (signal ?? '')),
    });
  }
}
