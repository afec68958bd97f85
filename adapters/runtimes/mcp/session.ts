// The station's MCP session with one server, through the official client library, in whichever protocol the server speaks.
import { pathToFileURL } from 'node:url';
import {
  type BaseContext,
  Client,
  CLIENT_CAPABILITIES_META_KEY,
  LOG_LEVEL_META_KEY,
  ProtocolError,
  ProtocolErrorCode,
  type RequestOptions,
  type StandardSchemaV1,
} from '@modelcontextprotocol/client';
import type { PinnedTool } from '../../../schemas/documents.js';
import { mapping } from '../../../schemas/guards.js';
import type { JsonObject } from '../../../schemas/json.js';
import type { ClientFeature, ClientRequest } from '../../../station/ports/mcp.js';

export { ProtocolError, ProtocolErrorCode };

export interface SessionOptions {
  features: ClientFeature[];
  /** Paths of folders. */
  roots: () => string[];
  onNotification: (method: string, params: JsonObject) => void;
  onRequest: (request: ClientRequest) => Promise<JsonObject>;
}

export type NewClient = (mode: 'legacy' | 'auto') => Client;

export interface Connector {
  /** Gives a client that has agreed on a protocol with the server. */
  connect(newClient: NewClient): Promise<Client>;
}

type CallOptions = RequestOptions & { features?: ClientFeature[] };

/** The kernel keeps the time, so the library's own time-out is as long as a timer can be. */
export const UNTIMED = { timeout: 2 ** 31 - 1 };

/** Results are checked where they are used, since the library would refuse a whole list over one odd field. */
const ANY_OBJECT: StandardSchemaV1<unknown, JsonObject> = {
  '~standard': {
    version: 1,
    vendor: 'stationmaster',
    validate: (value) => (mapping(value) ? { value } : { issues: [{ message: 'it is no object' }] }),
  },
};

const CAPABILITIES = { roots: {}, sampling: {}, elicitation: { form: {}, url: {} } } satisfies Record<
  ClientFeature,
  object
>;

const capabilitiesOf = (features: ClientFeature[]): object =>
  Object.fromEntries(features.map((feature) => [feature, CAPABILITIES[feature]]));

function newClient(
  { features, roots, onNotification, onRequest }: SessionOptions,
  mode: Parameters<NewClient>[0],
): Client {
  const capabilities = capabilitiesOf(features);
  const client = new Client({ name: 'stationmaster', version: '1' }, { capabilities, versionNegotiation: { mode } });
  client.fallbackNotificationHandler = async ({ method, params = {} }) => onNotification(method, params as JsonObject);
  // The library checks each answer against the request's own schema.
  const relay = (
    { method, params }: { method: ClientRequest['method']; params: object },
    { mcpReq }: BaseContext,
  ): Promise<never> => onRequest({ key: String(mcpReq.id), method, params: params as JsonObject }) as Promise<never>;
  if (features.includes('sampling')) client.setRequestHandler('sampling/createMessage', relay);
  if (features.includes('elicitation')) client.setRequestHandler('elicitation/create', relay);
  if (features.includes('roots'))
    client.setRequestHandler('roots/list', () => ({
      roots: roots().map((path) => ({ uri: pathToFileURL(path).href })),
    }));
  return client;
}

export class Session {
  readonly #subscribed = new Set<string>();
  #logLevel: string | undefined;

  private constructor(readonly client: Client) {}

  static async open(connector: Connector, options: SessionOptions): Promise<Session> {
    const session = new Session(await connector.connect((mode) => newClient(options, mode)));
    const { tools, prompts, resources } = session.client.getServerCapabilities() ?? {};
    const changes = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
    if (session.#isModern && [tools, prompts, resources].some((one) => one?.listChanged))
      await session.client.listen(changes, UNTIMED).catch(() => {});
    return session;
  }

  /** Protocol 2026-07-28 and later keep no state in a session, and have no requests from the server. */
  get #isModern(): boolean {
    return this.client.getProtocolEra() === 'modern';
  }

  /** A server of the newer protocol learns with each request which `features` the caller's client really has. */
  #withMeta(params: JsonObject, features: ClientFeature[] | undefined): JsonObject {
    const _meta = {
      [LOG_LEVEL_META_KEY]: this.#logLevel ?? 'info',
      ...(features && { [CLIENT_CAPABILITIES_META_KEY]: capabilitiesOf(features) }),
    };
    return this.#isModern ? { ...params, _meta: _meta as JsonObject } : params;
  }

  request(method: string, params: JsonObject, { features, ...options }: CallOptions = {}): Promise<JsonObject> {
    return this.client.request({ method, params: this.#withMeta(params, features) }, ANY_OBJECT, {
      ...UNTIMED,
      ...options,
    });
  }

  /** A tool's schema can ask for arguments to be repeated in HTTP headers, which only the library's own `callTool` does. */
  async callTool(params: JsonObject, tool: PinnedTool | undefined, given: CallOptions): Promise<JsonObject> {
    if (!this.#isModern || !tool || !JSON.stringify(tool.input_schema).includes('"x-mcp-header"'))
      return this.request('tools/call', params, given);
    const { features, ...options } = given;
    const toolDefinition = { name: tool.name, inputSchema: { ...tool.input_schema, type: 'object' as const } };
    const asked = { ...this.#withMeta(params, features), name: tool.name };
    return (await this.client.callTool(asked, { ...UNTIMED, ...options, toolDefinition })) as JsonObject;
  }

  /** Starts the tool as a task, and waits for its result. */
  async callAsTask(params: JsonObject, options: CallOptions): Promise<JsonObject> {
    const { task } = await this.request('tools/call', { ...params, task: {} }, options);
    return this.request('tasks/result', { taskId: (mapping(task) && task['taskId']) ?? null }, options);
  }

  async subscribe(uri: string, options: RequestOptions): Promise<JsonObject> {
    if (this.#subscribed.has(uri)) return {};
    if (this.#isModern) await this.client.listen({ resourceSubscriptions: [uri] }, UNTIMED);
    else await this.request('resources/subscribe', { uri }, options);
    this.#subscribed.add(uri);
    return {};
  }

  async setLogLevel(level: string | undefined): Promise<void> {
    if (level === undefined || level === this.#logLevel) return;
    this.#logLevel = level;
    if (!this.#isModern && this.client.getServerCapabilities()?.logging)
      await this.request('logging/setLevel', { level });
  }
}
