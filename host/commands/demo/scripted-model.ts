// Serves the script as an OpenAI-compatible API on loopback. It runs in a worker because the demo shell blocks.
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { parentPort } from 'node:worker_threads';
import { messageOf } from '../../../schemas/errors.js';
import { nextMove, type ScriptedReply } from './script.js';

function choiceOf(reply: ScriptedReply, id: string): object {
  if ('text' in reply) return { delta: { content: reply.text }, finish_reason: 'stop' };
  const call = {
    index: 0,
    id,
    type: 'function',
    function: { name: reply.tool, arguments: JSON.stringify(reply.input) },
  };
  return { delta: { tool_calls: [call] }, finish_reason: 'tool_calls' };
}

async function answer(request: IncomingMessage): Promise<string> {
  const { messages } = (await json(request)) as { messages: { role: string; content: string }[] };
  const contentsOf = (role: string): string[] =>
    messages.filter((one) => one.role === role).map(({ content }) => content);
  const results = contentsOf('tool');
  const choice = choiceOf(nextMove(contentsOf('user')[0] ?? '', results), `call_${results.length + 1}`);
  return `data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\ndata: [DONE]\n\n`;
}

const server = createServer((request, response) => {
  answer(request).then(
    (events) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(events),
    (error: unknown) => response.writeHead(400).end(JSON.stringify({ error: { message: messageOf(error) } })),
  );
});
server.listen(0, '127.0.0.1', () => parentPort?.postMessage((server.address() as AddressInfo).port));
