// Real runs against an OpenAI-compatible server on loopback.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { modelService } from '../../dist/adapters/services/model.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { cli } from '../support/cli.js';
import { digest } from '../support/repo.js';
import { agent, run } from '../support/run.js';
import { atEnd, scratch, story } from '../support/story.js';
import { withVariables } from '../support/variables.js';

const KEY = 'sk-test-4f9a1c77e2b0';
const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
const delta = (part, finish_reason = null) => event({ choices: [{ index: 0, delta: part, finish_reason }] });
const ending = (reason) =>
  `${delta({}, reason)}${event({ choices: [], usage: { prompt_tokens: 5, completion_tokens: 3 } })}data: [DONE]\n\n`;
const stream = (body) => (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(body);
const says = (...parts) => stream(parts.map((content) => delta({ content })).join('') + ending('stop'));
const fails = (status, message, headers) => (response) =>
  response.writeHead(status, headers).end(JSON.stringify({ error: { message } }));
const busy = fails(429, 'slow down', { 'retry-after': '0' });
const cut = (response) => response.write(delta({ content: 'half' }), () => response.destroy());
const unfinished = stream(`${delta({ content: 'half' })}data: [DONE]\n\n`);
const usesTool = stream(
  delta({ tool_calls: [{ index: 0, id: 'c1', function: { name: 'a_version', arguments: '{' } }] }) +
    delta({ tool_calls: [{ index: 0, function: { arguments: '}' } }] }) +
    ending('tool_calls'),
);

/** It gives each answer once, and the last for ever. */
async function server(t, ...answers) {
  const seen = [];
  const http = createServer(async (request, response) => {
    seen.push({ url: request.url, headers: request.headers, body: JSON.parse(Buffer.concat(await request.toArray())) });
    (answers.length > 1 ? answers.shift() : answers[0])(response);
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => http.close().closeAllConnections());
  const file = join(scratch(t), 'key');
  writeFileSync(file, `${KEY}\n`);
  return { seen, model: { base_url: `http://127.0.0.1:${http.address().port}/v1`, models: ['large'], key: { file } } };
}

async function served(t, ...answers) {
  const { seen, model } = await server(t, ...answers);
  return { seen, ...(await story(t, (repo) => agent(repo.plugin('a'), ['a'], { model }))) };
}

const HELLO = { messages: [{ role: 'user', text: 'hello' }] };
const ask = (model, request = HELLO, more = {}) =>
  modelService().call(model, request, {
    signal: new AbortController().signal,
    max_bytes: 1e6,
    checkSettings() {},
    ...more,
  });

test('a 429, a cut stream and one that ends early are retried, and each reply is logged once', async (t) => {
  const { station, seen } = await served(t, busy, cut, usesTool, unfinished, says('do', 'ne'));
  const done = await run(station);
  assert.deepEqual([done.state, done.output], ['completed', 'done']);
  assert.deepEqual(done.usage, { input_tokens: 10, output_tokens: 6 });
  assert.deepEqual([seen.length, done.of('inference').map(({ text }) => text)], [5, ['', 'done']]);
  assert.deepEqual([seen[0].url, seen[0].body], ['/v1/chat/completions', seen[2].body]);
  const [asked, answered] = seen[4].body.messages.slice(-2);
  assert.deepEqual(
    [asked.tool_calls[0].function, answered.tool_call_id],
    [{ name: 'a_version', arguments: '{}' }, 'c1'],
  );
});

test('calls that share an index, or have none, stay apart', async (t) => {
  for (const index of [0, undefined]) {
    const parts = [
      { id: 'a', function: { name: 'x', arguments: '{' } },
      { function: { arguments: '}' } },
      { id: 'b', function: { name: 'y', arguments: '1' } },
    ];
    const { model } = await server(
      t,
      stream(parts.map((part) => delta({ tool_calls: [{ index, ...part }] })).join('') + ending('tool_calls')),
    );
    assert.deepEqual((await ask(model)).tool_calls, [
      { id: 'a', name: 'x', arguments: '{}' },
      { id: 'b', name: 'y', arguments: '1' },
    ]);
  }
});

test('a model that stays away pauses the run, which resumes without repeating a tool call', async (t) => {
  const { station, seen } = await served(
    t,
    usesTool,
    busy,
    fails(503, 'down', { 'retry-after': '0' }),
    busy,
    cut,
    says('done'),
  );
  await station.stop();
  const home = station.home.directory;
  const paused = await cli(['run', 'e', 'the task'], { home });
  assert.deepEqual([paused.code, paused.stdout, seen.length], [3, '', 5]);
  const [, id] = /station run --resume ([\w-]+)/.exec(paused.stderr);
  const resumed = await cli(['run', '--resume', id], { home });
  assert.deepEqual([resumed.code, resumed.stdout], [0, 'done\n'], resumed.stderr);
  const { events } = (await cli(['runs', id, '--json'], { home })).json;
  assert.deepEqual(
    events.map(({ type }) => type).filter((type) => /inference|tool_result|paused/.test(type)),
    ['inference', 'tool_result', 'paused', 'inference'],
  );
});

test('the key goes to the server, and an echo of it reaches no file of the station', async (t) => {
  const pieces = [KEY.slice(0, 9), KEY.slice(9)].map((part) =>
    delta({ content: part, reasoning_content: part, extra_content: { [KEY]: [KEY] } }),
  );
  const echo = stream(pieces.join('') + ending('stop'));
  const { station, seen } = await served(t, fails(401, `bad key ${KEY}`), echo);
  const refused = await run(station);
  assert.deepEqual([refused.error.code, seen.length], ['model_refused', 1]);
  assert.match(refused.error.message, /answered 401 bad key \[secret\]/);
  assert.equal((await run(station, { resume: refused.id })).output, '[secret]');
  assert.equal(seen[0].headers.authorization, `Bearer ${KEY}`);
  const stored = readdirSync(station.home.directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
  assert.deepEqual(
    [KEY, 'bad key'].map((text) => stored.some((file) => file.includes(text))),
    [false, true],
  );
});

test('a run with a bad environment ends before any request reaches the server', async (t) => {
  const { seen, model } = await server(t, says('done'));
  const { station } = await story(t, (repo) => agent(repo.plugin('a').grant('guest'), ['a'], { model }));
  const adding = (command) => {
    const code = `export const describe = () => ({ api_version: 1, commands: [{ name: '${command}' }] }); export function invoke() {}`;
    const manifest = {
      kind: 'Plugin',
      api_version: 1,
      artifact: 'guest.js',
      sha256: digest(code),
      id: 'guest',
      version: '1',
      runtime: 'javascript',
      commands: [command],
    };
    return run(station, { additions: [{ manifest, bytes: btoa(code) }] });
  };
  assert.deepEqual([(await adding('a.version')).state, seen.length], ['capability_bound', 0]);
  assert.deepEqual([(await adding('guest.version')).state, seen.length], ['completed', 1]);
});

test('OPENAI_ variables reach no server', async (t) => {
  const { seen, model } = await server(t, says('done'));
  const variables = { OPENAI_API_KEY: 'ambient', OPENAI_ORG_ID: 'ambient', OPENAI_CUSTOM_HEADERS: 'x-token: ambient' };
  withVariables(t, variables);
  await ask({ ...model, key: undefined });
  assert.doesNotMatch(JSON.stringify(seen), /ambient|authorization/);
  await ask(model);
  assert.match(JSON.stringify(seen[1]), /authorization/);
});

test('an error within a stream is given as the cause, and a last event needs no blank line', async (t) => {
  const { model } = await server(t, stream(event({ error: { message: 'overloaded' } })));
  const { model_tries } = LIMITS;
  LIMITS.model_tries = 1;
  atEnd(t, () => Object.assign(LIMITS, { model_tries }));
  await assert.rejects(ask(model), { code: 'model_unavailable', message: /no complete reply: overloaded$/ });
  const abrupt = await server(t, stream(delta({ content: 'whole' }, 'stop').trim()));
  assert.equal((await ask(abrupt.model)).text, 'whole');
});

test('a redirect is not followed, and a long Retry-After is not waited for', async (t) => {
  const other = await server(t, says('done'));
  const location = `${other.model.base_url}/chat/completions`;
  const { seen, model } = await server(t, fails(307, '', { location }), fails(429, 'quota', { 'retry-after': '3600' }));
  await assert.rejects(ask(model), { code: 'model_refused', message: /redirects/ });
  await assert.rejects(ask(model), { code: 'model_unavailable', message: /try again in 3600 s/ });
  assert.deepEqual([seen.length, other.seen.length], [2, 0]);
});

test('size, model, shape and address are checked, and a cancel ends the wait', async (t) => {
  const { model } = await server(t, says('x'.repeat(2000)));
  assert.equal((await ask(model)).text.length, 2000);
  await assert.rejects(ask(model, HELLO, { max_bytes: 1000 }), { code: 'answer_too_large' });
  await assert.rejects(ask(model, { ...HELLO, model: 'other' }), { code: 'request_denied' });
  await assert.rejects(ask(model, { messages: [null] }), { code: 'request_invalid' });
  const problem = async (base_url) => (await modelService().unavailable({ ...model, base_url }))?.code;
  assert.equal(await problem('http://llm.example.com/v1'), 'model_address_invalid');
  assert.equal(await problem('https://llm.example.com/v1'), undefined);

  const stop = new AbortController();
  const stalled = await server(t, (response) => response.write(delta({ content: 'half' }), () => stop.abort('stop')));
  await assert.rejects(ask(stalled.model, HELLO, { signal: stop.signal }), (reason) => reason === 'stop');
});
