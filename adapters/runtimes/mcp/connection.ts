// JSON-RPC with a sandboxed process, one request at a time. Secrets are removed from its errors and standard error.
import { StationError } from '../../../schemas/errors.js';
import { nestsDeeper, type Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { clip } from '../../../schemas/text.js';
import type { Confined } from '../../../station/ports.js';
import { stderrTail } from '../../confined.js';
import { parseJson } from '../../fallible.js';
import { linesOf, oneLine, STDERR_CHARS } from '../native/protocol.js';

const METHOD_NOT_FOUND = -32_601;

type RpcFields = Partial<Record<string, Json>>;

export const fieldsOf = (value: unknown): RpcFields => Object(value) as RpcFields;

export class RpcConnection {
  /** Set once the connection has failed. Later requests throw it. */
  failure: Error | undefined;
  #id = 0;
  #waiting: { resolve(reply: RpcFields): void; reject(error: Error): void } | undefined;

  constructor(
    private readonly process: Confined,
    private readonly scrub: (text: string) => string,
    private readonly onNotice: (method: string) => void,
  ) {
    process.stdin.on('error', () => {});
    this.#read().catch((error: Error) => {
      this.failure = error;
      this.#waiting?.reject(error);
      process.kill();
    });
  }

  /** `params` is JSON text. Returns the result, or the server's error response as a StationError. */
  async request(method: string, params: string): Promise<Json | StationError> {
    if (this.failure) throw this.failure;
    const { result = null, error } = await new Promise<RpcFields>((resolve, reject) => {
      this.#waiting = { resolve, reject };
      this.process.stdin.write(`{"jsonrpc":"2.0","id":${++this.#id},"method":"${method}","params":${params}}\n`);
    });
    if (!error) return result;
    const { message } = fieldsOf(error);
    const text = typeof message === 'string' ? this.scrub(message) : `the server refused ${method}`;
    return new StationError('plugin_error', clip(text, LIMITS.error_chars));
  }

  send(message: RpcFields): void {
    this.process.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  }

  async #read(): Promise<never> {
    // Far more is kept than is shown, so that no secret is cut in two before it is scrubbed.
    const stderr = stderrTail(this.process, LIMITS.server_stderr_chars);
    // Lines that are not JSON are skipped, as other clients do: servers print banners and logs among their messages.
    for await (const line of linesOf(this.process.stdout)) this.#take(fieldsOf(parseJson(line)));
    const { code, signal, limit } = await this.process.ended;
    if (limit) throw StationError.from(limit);
    const last = oneLine(this.scrub(stderr()).trim().slice(-STDERR_CHARS));
    const how = signal ? `was killed by ${signal}` : `exited with ${code}`;
    throw new StationError('plugin_trapped', `the server ${how}${last && `: ${last}`}`);
  }

  #take(message: RpcFields): void {
    if (nestsDeeper(message, LIMITS.nesting_depth))
      throw new StationError('output_invalid', `a message nests more than ${LIMITS.nesting_depth} levels deep`);
    const { id, method } = message;
    if (typeof method !== 'string') return id === this.#id ? this.#waiting?.resolve(message) : undefined;
    if (id === undefined) return this.onNotice(method);
    if (this.process.stdin.writableLength > 2 * LIMITS.input_bytes)
      throw new StationError('output_invalid', 'the server sends requests and does not read the answers');
    const error = { code: METHOD_NOT_FOUND, message: 'Stationmaster offers a server nothing but ping' };
    this.send(method === 'ping' ? { id, result: {} } : { id, error });
  }
}
