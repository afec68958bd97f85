// The connection to a remote MCP server: the library's two HTTP transports, over a `fetch` that adds the credentials.
import { ReadableStream } from 'node:stream/web';
import {
  type Client,
  extractWWWAuthenticateParams,
  isJSONRPCErrorResponse,
  isJSONRPCRequest,
  isJSONRPCResultResponse,
  type JSONRPCMessage,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
  type TransportSendOptions,
} from '@modelcontextprotocol/client';
import { outlasts } from '../../../schemas/abort.js';
import { type Code, StationError } from '../../../schemas/errors.js';
import { unmarkNumbers } from '../../../schemas/exact-json.js';
import { mapping } from '../../../schemas/guards.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { clip } from '../../../schemas/text.js';
import type { Secret } from '../../../station/ports/credentials.js';
import type { RemoteStart } from '../../../station/ports/mcp.js';
import { parseJson } from '../../fallible.js';
import { addressRefused, type Fetch, guardedFetch, unreachable } from '../../guarded-fetch.js';
import type { Link } from './client.js';
import { checkedBody, checkedEvents } from './http-messages.js';
import { type NewClient, type ProtocolError, ProtocolErrorCode, UNTIMED } from './session.js';

/** For a session that it does not know, a server should answer 404. Many answer 400, with such words. */
const SESSION_UNKNOWN = /session|not initialized/i;
/** The codes of the SDKs' transports. Any other error is about the request, whatever its words. */
const TRANSPORT_CODES = [-32_000, -32_001, -32_600];

/** The server is up, and has answered in MCP, but with something that the station cannot use. */
const UNUSABLE_ANSWER = [
  SdkErrorCode.CapabilityNotSupported,
  SdkErrorCode.InputRequiredRoundsExceeded,
  SdkErrorCode.InvalidResult,
  SdkErrorCode.UnsupportedResultType,
];

export class HttpLink implements Link {
  /** Whether the server has refused the latest request because it does not know the session. */
  forgotten = false;
  readonly #url: URL;
  readonly #send: Fetch;
  readonly #failure = new AbortController();
  /** The ids of the requests whose answers are still to come. */
  readonly #unanswered = new Set<unknown>();
  /** The latest two, since an answer may quote the one that has just been replaced. */
  #tokens: Secret[] = [];
  #transport: Transport | undefined;

  constructor(private readonly start: RemoteStart) {
    this.#url = new URL(start.url);
    this.#send = guardedFetch(({ origin }) => origin === this.#url.origin);
  }

  get failure(): AbortSignal {
    return this.#failure.signal;
  }

  readonly scrub = (text: string): string =>
    this.#tokens.reduce((rest, { scrub }) => scrub(rest), this.start.scrub(text));

  /** Some older servers answer a request that they do not know with an error of their own, which ends the negotiation. */
  async connect(newClient: NewClient): Promise<Client> {
    const attempt = async (mode: Parameters<NewClient>[0]): Promise<Client> => {
      await this.#transport?.close();
      this.failure.throwIfAborted();
      const client = newClient(mode);
      await client.connect((this.#transport = this.#newTransport()), UNTIMED);
      return client;
    };
    return this.start.transport === 'sse' ? attempt('legacy') : attempt('auto').catch(() => attempt('legacy'));
  }

  /** A response's body is not quoted: it may be a page of any size, and the message may go to git. */
  explain(error: unknown, code: Code): StationError {
    if (code === 'output_invalid' && error instanceof SdkError && UNUSABLE_ANSWER.includes(error.code))
      return new StationError(code, `the server's answer cannot be used: ${error.message}`);
    const [, named] =
      /^Endpoint origin does not match connection origin: (.*)/.exec(error instanceof Error ? error.message : '') ?? [];
    if (named) return addressRefused('the server wants its requests at', named);
    const status = error instanceof SdkHttpError ? error.status : error instanceof SseError && error.code;
    return unreachable(this.#url, status && status !== 200 ? `answered with HTTP ${status}` : 'did not answer in MCP');
  }

  outageIn({ code }: ProtocolError): StationError | undefined {
    return code === ProtocolErrorCode.InternalError ? unreachable(this.#url, 'reports an internal error') : undefined;
  }

  async close(): Promise<void> {
    const transport = this.#transport;
    this.#failure.abort(new StationError('cancelled', 'the session has ended'));
    if (transport instanceof StreamableHTTPClientTransport && !this.forgotten)
      await outlasts(
        transport.terminateSession().catch(() => {}),
        LIMITS.remote_close_ms,
      );
    await transport?.close();
  }

  #newTransport(): Transport {
    const options = { fetch: this.#fetch };
    if (this.start.transport === 'sse') return new SSEClientTransport(this.#url, options);
    const transport = new StreamableHTTPClientTransport(this.#url, options);
    const send = transport.send.bind(transport);
    // The library would wait for ever for an answer whose stream has ended.
    transport.send = (message: JSONRPCMessage, given?: TransportSendOptions) => {
      if (!isJSONRPCRequest(message) || given?.onRequestStreamEnd) return send(message, given);
      const onRequestStreamEnd = (): void => {
        if (this.#unanswered.has(message.id))
          this.#failure.abort(unreachable(this.#url, 'hung up before it had answered'));
      };
      this.#unanswered.add(message.id);
      return send(message, { ...given, onRequestStreamEnd });
    };
    return transport;
  }

  readonly #heard = (message: Json): void => {
    if (isJSONRPCResultResponse(message) || isJSONRPCErrorResponse(message)) this.#unanswered.delete(message.id);
  };

  /** Streamable HTTP works without its stream for unasked messages, so only that one may fail without ending the session. */
  readonly #fetch: Fetch = async (url, init = {}) => {
    const isVital = init.method === 'POST' || this.start.transport === 'sse';
    const fail = (error: unknown): never => {
      const found = error instanceof StationError ? error : unreachable(this.#url, 'hung up before it had answered');
      if (isVital && !init.signal?.aborted) this.#failure.abort(found);
      throw found;
    };
    const response = await this.#authorized(url, init).catch(fail);
    if (!response.body) return response;
    if (!response.ok || !response.headers.get('content-type')?.startsWith('text/event-stream'))
      return new Response(await checkedBody(response, this.#heard).catch(fail), response);
    return new Response(ReadableStream.from(this.#events(response, fail)) as BodyInit, response);
  };

  async *#events(response: Response, fail: (error: unknown) => never): AsyncIterable<Uint8Array> {
    const isSession = this.start.transport === 'sse';
    try {
      yield* checkedEvents(response, this.#heard);
    } catch (error) {
      // The library resumes a stream of Streamable HTTP that has broken, if the server lets it.
      throw isSession || error instanceof StationError ? fail(error) : error;
    }
    if (isSession) fail(undefined);
  }

  async #authorized(url: string | URL, init: RequestInit, refused?: string): Promise<Response> {
    const token = await this.start.token?.(refused);
    if (token && token.value !== this.#tokens[0]?.value) this.#tokens = [token, ...this.#tokens.slice(0, 1)];
    const own = Object.fromEntries(new Headers(init.headers));
    const headers = new Headers(this.start.headers);
    for (const [name, value] of Object.entries(own)) headers.set(name, value);
    if (token) headers.set('authorization', `Bearer ${token.value}`);
    const body = typeof init.body === 'string' ? unmarkNumbers(init.body) : undefined;
    const response = await this.#send(url, { ...init, headers, body });

    const { status } = response;
    if (status === 401 || status === 403) {
      await response.body?.cancel();
      if (status === 401 && token && refused === undefined) return this.#authorized(url, init, token.value);
      throw this.#denial(response);
    }
    const isRefusedInSession = (status === 400 || status === 404) && 'mcp-session-id' in own && body !== undefined;
    return isRefusedInSession ? this.#refusalOf(JSON.parse(body), response) : response;
  }

  /** Gives the server's own error as the answer to `sent`, unless the session is what it has refused. */
  async #refusalOf(sent: unknown, response: Response): Promise<Response> {
    const { status } = response;
    const said = await checkedBody(response, () => {});
    const parsed = parseJson(said);
    const answer = isJSONRPCRequest(sent) && mapping(parsed) && { jsonrpc: '2.0', id: sent.id, error: parsed['error'] };
    const isTransports = !isJSONRPCErrorResponse(answer) || TRANSPORT_CODES.includes(answer.error.code);
    const isForgotten = status === 404 || (isTransports && SESSION_UNKNOWN.test(said));
    if (!isForgotten && isJSONRPCErrorResponse(answer)) return Response.json(answer);
    // Anything else is sent in the middle of a call, which the server has then begun.
    this.forgotten = isForgotten && isJSONRPCRequest(sent) && !sent.method.startsWith('tasks/');
    throw unreachable(
      this.#url,
      `answered with HTTP ${status}${isForgotten ? ', and may have ended the session' : ''}`,
    );
  }

  #denial(response: Response): StationError {
    const { origin } = this.#url;
    if (response.status === 401)
      return new StationError('server_unauthorized', `${origin} got no credential that it accepts`);
    const { error, scope } = extractWWWAuthenticateParams(response);
    const needs = error === 'insufficient_scope' && scope ? `: it needs the scope ${clip(this.scrub(scope), 200)}` : '';
    return new StationError('server_forbidden', `${origin} does not allow the request${needs}`);
  }
}
