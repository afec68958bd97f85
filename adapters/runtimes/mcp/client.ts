// The part of MCP that a station speaks to a server: the handshake, the list of tools, and a call.
import type { PinnedTool } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { mapping } from '../../../schemas/guards.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { clip } from '../../../schemas/text.js';
import type { Confined, Server } from '../../../station/ports.js';
import { killAndWait } from '../../confined.js';
import { RpcConnection, fieldsOf } from './connection.js';

const INITIALIZE_PARAMS = JSON.stringify({
  protocolVersion: '2025-11-25',
  capabilities: {},
  clientInfo: { name: 'stationmaster', version: '1' },
});

const badListing = (why: string): StationError => new StationError('description_invalid', `the server ${why}`);

function toolIn(listed: Json): PinnedTool {
  const { name, description = null, inputSchema } = fieldsOf(listed);
  if (typeof name !== 'string' || !mapping(inputSchema)) throw badListing('lists a tool without a name or a schema');
  return { name, ...(typeof description === 'string' && { description }), input_schema: inputSchema };
}

/** Removes secrets from each key and value separately, so that the result is still valid JSON. */
function scrubbed(value: Json, scrub: (text: string) => string): Json {
  if (Array.isArray(value)) return value.map((member) => scrubbed(member, scrub));
  if (mapping(value))
    return Object.fromEntries(Object.entries(value).map(([key, member]) => [scrub(key), scrubbed(member, scrub)]));
  const text = scrub(String(value));
  return text === String(value) ? value : text;
}

export function clientOf(process: Confined, scrub: (text: string) => string): Server {
  let initialized = false;
  let listing: Promise<PinnedTool[]> | undefined;
  const connection = new RpcConnection(process, scrub, (method) => {
    if (method === 'notifications/tools/list_changed') listing = undefined;
  });

  async function ask(method: string, params: string): Promise<Json> {
    const answer = await connection.request(method, params);
    if (answer instanceof StationError) throw badListing(`refused ${method}: ${answer.message}`);
    return answer;
  }

  async function list(): Promise<PinnedTool[]> {
    const found: PinnedTool[] = [];
    let cursor: Json | undefined;
    for (let page = 0; page <= LIMITS.server_tools; page++) {
      const { tools, nextCursor } = fieldsOf(await ask('tools/list', JSON.stringify({ cursor })));
      if (!Array.isArray(tools)) throw badListing('answered tools/list without a list');
      if (found.length + tools.length > LIMITS.server_tools) break;
      found.push(...tools.map(toolIn));
      if (!(cursor = nextCursor)) return found;
    }
    throw badListing(`lists more than ${LIMITS.server_tools} tools or pages`);
  }

  return {
    alive: () => !connection.failure,
    async tools() {
      if (!initialized) {
        await ask('initialize', INITIALIZE_PARAMS);
        connection.send({ method: 'notifications/initialized' });
        initialized = true;
      }
      // If `list_changed` arrives while the pages are being read, the list may be stale, so read it again.
      for (;;) {
        const asked = (listing ??= list());
        const tools = await asked;
        if (listing === asked) return tools;
      }
    },
    async call(tool, input) {
      const answer = await connection.request('tools/call', `{"name":${JSON.stringify(tool)},"arguments":${input}}`);
      if (answer instanceof StationError) return answer;
      const result = scrubbed(answer, scrub);
      const { content = [], isError } = fieldsOf(result);
      if (!mapping(result) || !Array.isArray(content))
        throw new StationError('output_invalid', 'the server answered with something other than a tool result');
      if (isError !== true) return { ...result, content };
      const texts = content.flatMap((part) => fieldsOf(part)['text'] ?? []).filter((part) => typeof part === 'string');
      return new StationError('plugin_error', clip(texts.join('\n') || 'the tool failed', LIMITS.error_chars));
    },
    stop: () => Promise.race([process.stop(), process.ended]).then(() => {}),
    resume: () => process.resume(),
    end: () => killAndWait(process).then(() => {}),
  };
}
