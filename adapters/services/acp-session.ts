// The client's side of the Agent Client Protocol, for one task.
import { isAbsolute, relative } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { problemOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Confined } from '../../station/ports/sandbox.js';
import type { ServiceContext } from '../../station/ports/services.js';
import { byteLimit } from '../streams.js';
import type { TextFiles } from './acp-files.js';
import * as acp from '@agentclientprotocol/sdk';

export interface AcpSession {
  task: string;
  /** The workspace's directory. */
  cwd: string;
  files: TextFiles;
  permit: string[];
  scrub: (text: string) => string;
}

export interface AgentAnswer {
  text: string;
  stop_reason: string;
}

/** A refused file request goes back to the agent as an error, and the agent may continue. */
function refuse(error: unknown): never {
  const { code, message } = problemOf(error);
  throw new acp.RequestError(code === 'file_missing' ? -32002 : -32602, `${code}: ${message}`);
}

function linesOf(text: string, { line, limit }: acp.ReadTextFileRequest): string {
  const first = Math.max((line ?? 1) - 1, 0);
  return text
    .split(/(?<=\n)/)
    .slice(first, first + (limit ?? Infinity))
    .join('');
}

/** Never picks an "always" option, which an agent may apply to more than this request. */
function decide(permitted: boolean, options: acp.PermissionOption[]): acp.RequestPermissionResponse {
  const chosen = options.find(({ kind }) => kind === (permitted ? 'allow_once' : 'reject_once'));
  return { outcome: chosen ? { outcome: 'selected', optionId: chosen.optionId } : { outcome: 'cancelled' } };
}

/** Updates that came just before a message may not have reached their handler yet. */
const updatesHandled = (): Promise<unknown> => new Promise(setImmediate);

export function converse(process: Confined, session: AcpSession, context: ServiceContext): Promise<AgentAnswer> {
  const { task, cwd, files, permit, scrub } = session;
  const { max_bytes } = context;
  // `files` refuses any path that leaves the workspace.
  const inside = (path: string): string => scrub(isAbsolute(path) ? relative(cwd, path) : path);
  let text = '';
  /** By tool call. A request for permission need not repeat what an update has said. */
  const kinds = new Map<string, string>();
  const bounded = byteLimit(
    max_bytes,
    new StationError('answer_too_large', `the agent sent more than ${max_bytes} bytes`),
  );
  const output = (Readable.toWeb(process.stdout) as ReadableStream<Uint8Array>).pipeThrough(bounded);
  const stream = acp.ndJsonStream(Writable.toWeb(process.stdin), output, { maxMessageBytes: LIMITS.acp_message_bytes });
  return acp
    .client({ name: 'stationmaster' })
    .onRequest('fs/read_text_file', async ({ params }) => ({
      content: linesOf(await files.read(inside(params.path)).catch(refuse), params),
    }))
    .onRequest('fs/write_text_file', async ({ params }) => {
      await files.write(inside(params.path), scrub(params.content)).catch(refuse);
      return {};
    })
    .onRequest('session/request_permission', async ({ params: { toolCall, options } }) => {
      await updatesHandled();
      return decide(permit.includes(toolCall.kind ?? kinds.get(toolCall.toolCallId) ?? 'other'), options);
    })
    .onNotification('session/update', ({ params: { update } }) => {
      if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text') text += update.content.text;
      if ('toolCallId' in update && 'kind' in update && update.kind) kinds.set(update.toolCallId, update.kind);
    })
    .connectWith(stream, async (agent) => {
      const { protocolVersion } = await agent.request('initialize', {
        protocolVersion: acp.PROTOCOL_VERSION,
        // Reads are served, but not offered: Gemini CLI takes a client's "not found" for a failure, and could create no file.
        clientCapabilities: { fs: { readTextFile: false, writeTextFile: true }, terminal: false },
      });
      if (protocolVersion !== acp.PROTOCOL_VERSION) throw new Error(`it speaks version ${protocolVersion} of ACP`);
      const { sessionId } = await agent.request('session/new', { cwd, mcpServers: [] });
      const { stopReason } = await agent.request('session/prompt', {
        sessionId,
        prompt: [{ type: 'text', text: task }],
      });
      await updatesHandled();
      return { text: scrub(text), stop_reason: scrub(stopReason) };
    });
}
