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

const HELLO = JSON.stringify({
  protocolVersion: '2025-11-25',
  capabilities: {},
  clientInfo: { name: 'stationmaster', version: '1' },
});

const unlisted = (why: string): StationError => new StationError('description_invalid', `the server ${why}`);

function toolIn(listed: Json): PinnedTool {
  const { name, description = null, inputSchema } = fieldsOf(listed);
  if (typeof name !== 'string' || !mapping(inputSchema)) throw unlisted('lists a tool without a name or a schema');
  return { name, ...(typeof description === 'string' && { description }), input_schema: inputSchema };
}

/** Each string is scrubbed by itself, so that what is left is still JSON. */
function scrubbed(value: Json, scrub: (text: string) => string): Json {
  if (Array.isArray(value)) return value.map((member) => scrubbed(member, scrub));
  if (mapping(value))
    return Object.fromEntries(Object.entries(value).map(([key, member]) => [scrub(key), scrubbed(member, scrub)]));
  const text = scrub(String(value));
  return text === String(value) ? value : text;
}

function failureIn(content: Json[]): StationError {
  const text = content.flatMap((part) => fieldsOf(part)['text'] ?? []).filter((part) => typeof part === 'string');
  return new StationError('plugin_error', clip(text.join('\n') || 'the tool failed', LIMITS.error_chars));
}

export function clientOf(process: Confined, scrub: (text: string) => string): Server {
  let greeted = false;
  let listing: Promise<PinnedTool[]> | undefined;
  const connection = new RpcConnection(process, scrub, (method) => {
    if (method === 'notifications/tools/list_changed') listing = undefined;
  });

  async function ask(method: string, params: string): Promise<Json> {
    const answer = await connection.request(method, params);
    if (answer instanceof StationError) throw unlisted(`refused ${method}: ${answer.message}`);
    return answer;
  }

  async function list(): Promise<PinnedTool[]> {
    const found: PinnedTool[] = [];
    let cursor: Json | undefined;
    for (let page = 0; page <= LIMITS.server_tools; page++) {
      const { tools, nextCursor } = fieldsOf(await ask('tools/list', JSON.stringify({ cursor })));
      if (!Array.isArray(tools)) throw unlisted('answered tools/list without a list');
      if (found.length + tools.length > LIMITS.server_tools) break;
      found.push(...tools.map(toolIn));
      if (!(cursor = nextCursor)) return found;
    }
    throw unlisted(`lists more than ${LIMITS.server_tools} tools or pages`);
  }

  return {
    alive: () => !connection.failure,
    async tools() {
      if (!greeted) {
        await ask('initialize', HELLO);
        connection.send({ method: 'notifications/initialized' });
        greeted = true;
      }
      // A notice that comes while the pages do leaves them in doubt.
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
      return isError === true ? failureIn(content) : { ...result, content };
    },
    stop: () => Promise.race([process.stop(), process.ended]).then(() => {}),
    resume: () => process.resume(),
    end: () => killAndWait(process).then(() => {}),
  };
}
