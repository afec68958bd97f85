// One MCP server, local or remote, as the kernel uses it. Secrets are taken out of all that it says, except what is only compared with pins.
import { unlessAborted } from '../../../schemas/abort.js';
import { type Code, problem, StationError } from '../../../schemas/errors.js';
import { text } from '../../../schemas/guards.js';
import type { Json, JsonObject } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { scrubbed } from '../../../schemas/scrubbed.js';
import { type ServerAnswer, textOf } from '../../../schemas/server-answer.js';
import type { ServerListing } from '../../../schemas/server.js';
import { clip } from '../../../schemas/text.js';
import type { ClientChannel, McpClient, ServerRequest } from '../../../station/ports/mcp.js';
import { badListing, type Folders, readListing } from './listing.js';
import { type Connector, ProtocolError, ProtocolErrorCode, Session, type SessionOptions } from './session.js';

const PASSED_ON = ['notifications/message', 'notifications/resources/updated', 'notifications/resources/list_changed'];
const OUTDATE_LISTING = ['notifications/tools/list_changed', 'notifications/prompts/list_changed'];

type Scrub = (text: string) => string;

const failed = (output: JsonObject, message: string): ServerAnswer => ({
  output,
  error: problem('plugin_error', clip(message, LIMITS.error_chars)),
});

function toolAnswer({ content = [], ...rest }: JsonObject): ServerAnswer {
  if (!Array.isArray(content))
    throw new StationError('output_invalid', 'the server answered with something other than a tool result');
  const output = { content, ...rest };
  return rest['isError'] === true ? failed(output, textOf(output) || 'the tool failed') : { output, error: null };
}

/** How a server is reached. */
export interface Link extends Connector {
  /** Aborts, with the reason, once the server can get no more requests. */
  readonly failure: AbortSignal;
  readonly scrub: Scrub;
  /** For a link that outlasts a message which is too large to keep. */
  onTooLarge?: () => void;
  /** For a server whose refusal of a list may pass by itself. */
  outageIn?(error: ProtocolError): StationError | undefined;
  /** Puts an error of the library in the station's terms. `code` is that for an answer which cannot be used. */
  explain(error: unknown, code: Code): StationError;
}

export interface ClientOptions extends Pick<SessionOptions, 'features' | 'roots'> {
  folders: Folders;
  /** After this long the lists are read again, although the server has announced no change. */
  listing_ms?: number;
}

export class LinkedClient<Kind extends Link> implements McpClient {
  #session: Promise<Session> | undefined;
  #listed: ReturnType<typeof readListing> | undefined;
  #listed_at = 0;
  /** The request that the server is working on. */
  #current: { channel: ClientChannel; cancel: AbortController } | undefined;

  constructor(
    protected readonly link: Kind,
    private readonly options: ClientOptions,
  ) {}

  alive(): boolean {
    return !this.link.failure.aborted;
  }

  async listing(): Promise<ServerListing> {
    const tooLarge = new AbortController();
    this.link.onTooLarge = () => tooLarge.abort(badListing(`lists over ${LIMITS.server_message_bytes} bytes`));
    if (performance.now() - this.#listed_at >= (this.options.listing_ms ?? Infinity)) this.#listed = undefined;
    // If a change is announced while the pages are being read, the list may be stale, so read it again.
    for (;;) {
      const asked = (this.#listed ??= this.#list());
      const { listing } = await this.#unlessFailed(unlessAborted(asked, tooLarge.signal), 'description_invalid');
      if (this.#listed === asked) return listing;
    }
  }

  async request(request: ServerRequest, channel: ClientChannel): Promise<ServerAnswer> {
    const cancel = new AbortController();
    let tooLarge = false;
    this.#current = { channel, cancel };
    this.link.onTooLarge = () => {
      tooLarge = true;
      cancel.abort('its answer is too large');
    };
    const answering = this.#answer(request, channel, cancel.signal).catch((error: unknown): ServerAnswer => {
      if (tooLarge)
        return {
          output: null,
          error: problem('output_too_large', `the server answered with over ${LIMITS.server_message_bytes} bytes`),
        };
      if (!(error instanceof ProtocolError)) throw error;
      const fields = scrubbed(
        { code: error.code, message: error.message, data: (error.data ?? null) as Json },
        this.link.scrub,
      );
      return failed({ error: fields }, fields.message);
    });
    return this.#unlessFailed(answering, 'output_invalid').finally(() => (this.#current = undefined));
  }

  cancel(): void {
    this.#current?.cancel.abort('the caller cancelled the call');
  }

  /** Where the link has failed, that is the error, whatever the library made of it. */
  #unlessFailed<Value>(work: Promise<Value>, code: 'description_invalid' | 'output_invalid'): Promise<Value> {
    return unlessAborted(work, this.link.failure).catch((error: unknown) => {
      const found = (error instanceof StationError ? error : this.link.explain(error, code)).problem;
      throw StationError.from({ ...found, message: clip(this.link.scrub(found.message), LIMITS.error_chars) });
    });
  }

  #open(): Promise<Session> {
    return (this.#session ??= Session.open(this.link, {
      ...this.options,
      onNotification: (method, params) => {
        if (OUTDATE_LISTING.includes(method)) this.#listed = undefined;
        if (PASSED_ON.includes(method)) this.#current?.channel.notify(method, scrubbed(params, this.link.scrub));
      },
      onRequest: async (request) => {
        if (!this.#current) throw new Error('no call is running, so there is no client to ask');
        return this.#current.channel.request({ ...request, params: scrubbed(request.params, this.link.scrub) });
      },
    }));
  }

  async #list(): ReturnType<typeof readListing> {
    const session = await this.#open();
    this.#listed_at = performance.now();
    const ask = (method: string, params: JsonObject): Promise<JsonObject | undefined> =>
      session.request(method, params).catch((error: unknown) => {
        if (!(error instanceof ProtocolError)) throw error;
        if (error.code === ProtocolErrorCode.MethodNotFound) return undefined;
        throw this.link.outageIn?.(error) ?? badListing(`refused ${method}: ${error.message}`);
      });
    return readListing(
      ask,
      session.client.getServerCapabilities() ?? {},
      session.client.getInstructions(),
      this.options.folders,
    );
  }

  async #answer({ method, params }: ServerRequest, channel: ClientChannel, signal: AbortSignal): Promise<ServerAnswer> {
    const session = await this.#open();
    const { task_tools, listing } = await (this.#listed ??= this.#list());
    const onprogress = (progress: object): void =>
      channel.notify('notifications/progress', scrubbed(progress as JsonObject, this.link.scrub));
    const features = this.options.features.filter((one) => one === 'roots' || channel.features.includes(one));
    const options = { signal, onprogress, features };
    // The caller may have set these in a process that has since ended. A server that refuses one still gets the call.
    await Promise.allSettled([
      session.setLogLevel(channel.log_level),
      ...channel.subscriptions.map((uri) => session.subscribe(uri, { signal })),
    ]);
    const send = (): Promise<JsonObject> => {
      if (method === 'resources/subscribe' && text(params['uri'])) return session.subscribe(params['uri'], options);
      if (method !== 'tools/call') return session.request(method, params, options);
      if (task_tools.includes(params['name'] ?? '')) return session.callAsTask(params, options);
      return session.callTool(
        params,
        listing.tools.find(({ name }) => name === params['name']),
        options,
      );
    };
    const output = scrubbed(await send(), this.link.scrub);
    return method === 'tools/call' ? toolAnswer(output) : { output, error: null };
  }
}
