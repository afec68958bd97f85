// An agent on the protocol's own SDK. Its task is a JSON list of steps, and it answers with what came of each.
import * as fs from 'node:fs';
import { connect } from 'node:net';
import { dirname } from 'node:path';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';

let cwd;
const options = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({ kind, optionId: kind, name: kind }));
const at = (path) => (path.startsWith('/') ? path : `${cwd}/${path}`);

const stepsOf = (ask, tell) => ({
  read: async (path, range) => (await ask('fs/read_text_file', { path: at(path), ...range })).content,
  write: (path, content = process.env.TOKEN) => ask('fs/write_text_file', { path: at(path), content }).then(() => 'ok'),
  permit: async (kind) =>
    (await ask('session/request_permission', { toolCall: { toolCallId: '1', kind }, options })).outcome.optionId,
  announce: (kind) => tell({ sessionUpdate: 'tool_call', toolCallId: '1', title: 'A step', kind }).then(() => 'ok'),
  terminal: () => ask('terminal/create', { command: 'true' }),
  disk: async (path) => fs.readFileSync(at(path), 'utf8').slice(0, 8),
  async save(path, content = `is ${process.env.TOKEN}`) {
    fs.mkdirSync(dirname(at(path)), { recursive: true });
    fs.writeFileSync(at(path.replace('TOKEN', process.env.TOKEN)), content);
    return 'ok';
  },
  move: async (from, to) => fs.renameSync(at(from), at(to)) ?? 'ok',
  link: async (path) => fs.symlinkSync(process.env.TOKEN, at(path)) ?? 'ok',
  list: async (path = cwd) => fs.readdirSync(path),
  variable: async (name) => process.env[name] ?? null,
  async tunnel(target) {
    const { hostname, port } = new URL(`tcp://${target}`);
    return connect(port, hostname)
      .toArray()
      .then(String, ({ code }) => code);
  },
  hang: () => new Promise(() => setInterval(() => {}, 1000)),
  crash: () => new Promise(() => process.stderr.write(`lost ${process.env.TOKEN}`, () => process.exit(3))),
});

acp
  .agent({ name: 'scripted' })
  .onRequest('initialize', () => ({ protocolVersion: acp.PROTOCOL_VERSION }))
  .onRequest('session/new', ({ params }) => {
    ({ cwd } = params);
    return { sessionId: 'only' };
  })
  .onRequest('session/prompt', async ({ params: { sessionId, prompt }, client }) => {
    const tell = (update) => client.notify('session/update', { sessionId, update });
    const steps = stepsOf((method, params) => client.request(method, { sessionId, ...params }), tell);
    const results = [];
    for (const [step, ...words] of JSON.parse(prompt[0].text))
      results.push(await steps[step](...words).catch((error) => error.message.split(':')[0]));
    for (const text of JSON.stringify(results).match(/.{1,5}/g))
      await tell({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
    return { stopReason: 'end_turn' };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
