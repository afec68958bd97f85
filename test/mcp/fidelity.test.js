// What a server and a client say arrives as they said it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import fc from 'fast-check';
import { openStation } from '../../dist/host/library.js';
import { parseExact, stringifyExact } from '../../dist/schemas/exact-json.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { pinsOf, RUN, serverArchive, serving, testServer } from '../servers/runtime-server.js';
import { cli, MAIN } from '../support/cli.js';
import { served } from '../support/daemon.js';
import { environment } from '../support/environment.js';
import { withLimits } from '../support/limits.js';
import { atEnd, scratch } from '../support/story.js';
import { overHttp, tokenFor } from './client.js';

const NUMBERS = '{"id":9007199254740993,"price":0.10000000000000000001,"huge":1e999,"text":"9007199254740993"}';

test('any number, and any text, is written as it was read', () => {
  const digits = (pattern) => fc.stringMatching(pattern);
  const number = fc.oneof(
    digits(/^-?[1-9]\d{0,30}$/),
    digits(/^[1-9]\.\d{0,25}[1-9]$/),
    fc.double({ noNaN: true, noDefaultInfinity: true }).map(JSON.stringify),
  );
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    number,
    number.map((one) => `"\\ud800#${one}"`),
    number.map((one) => `x"\ud800#${one}`),
  );
  const property = fc.property(
    number,
    text.map((one) => JSON.stringify(one)),
    (one, other) => {
      const whole = `{${other}:[${one},${other},1234567890123456789]}`;
      assert.equal(stringifyExact(parseExact(whole)), whole);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 1000 });
  assert.deepEqual(parseExact('[1.50,1e2,9007199254740992]'), [1.5, 100, 2 ** 53]);
  const long = JSON.stringify(`1234567890123456 ${'x\n'.repeat(5e6)}`);
  assert.equal(stringifyExact(parseExact(`[${long},1e999]`)).slice(-9), 'n",1e999]');
  assert.throws(() => parseExact('{12345678901234567890:1}'), SyntaxError);
});

/** It answers with its arguments as they stood in the request's line. */
const ECHO = `const given = /"numbers":(\\{.*?\\})/.exec(line)[1];
  console.log('{"jsonrpc":"2.0","id":' + id + ',"result":{"content":[],"structuredContent":' + given + '}}'); await new Promise(() => {})`;
const INPUT = `{"numbers":${NUMBERS},"code":${JSON.stringify(ECHO)}}`;
const HELLO = JSON.stringify({
  jsonrpc: '2.0',
  id: 1,
  method: 'initialize',
  params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'raw', version: '1' } },
});
const CALL = `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"s_run","arguments":${INPUT}}}`;

test('numbers stay exact on every way in and in the record, and any Accept that allows JSON is served', async (t) => {
  const { station, daemon } = await served(t, (root) => environment(testServer(root).grant('s'), ['s']));
  const home = station.home.directory;
  const exact = (text) => assert.ok(text.replace(/\s/g, '').includes(`"structuredContent":${NUMBERS}`), text);
  const invoked = await cli(['invoke', 's.run', '--input', INPUT, '--json'], { home });
  exact(invoked.stdout);
  const { stdout } = await cli(['log', invoked.json.id], { home });
  assert.equal(stdout.split(NUMBERS).length, 3);

  const library = openStation({ home });
  atEnd(t, () => library.close());
  const numbers = { id: 9_007_199_254_740_993n, round: -1_234_567_890_123_456_800n, largest: Number.MAX_SAFE_INTEGER };
  assert.deepEqual((await library.call('s.run', { numbers, code: ECHO })).structuredContent, numbers);

  const child = spawn(process.execPath, [MAIN, 'mcp', 'e', '--home', home, '--allocation', 'default']);
  atEnd(t, () => child.kill());
  child.stdin.write(`${HELLO}\n${CALL}\n`);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  await lines.next();
  exact((await lines.next()).value);

  const { url, headers } = await tokenFor(daemon, 'one', '--allocation', 'default');
  const post = (body, more) =>
    fetch(url, { method: 'POST', body, headers: { ...headers, 'content-type': 'application/json', ...more } });
  for (const [accept, type] of [
    ['*/*', 'application/json'],
    ['application/json', 'application/json'],
    ['application/json, text/event-stream', 'text/event-stream'],
  ]) {
    const session = (await post(HELLO, { accept })).headers.get('mcp-session-id');
    const response = await post(CALL, { accept, 'mcp-session-id': session });
    assert.deepEqual([response.status, response.headers.get('content-type')], [200, type]);
    exact(await response.text());
  }
  assert.equal((await post(HELLO, { accept: 'text/html' })).status, 406);
  const bare = await new Promise((resolve) =>
    request(url, { method: 'POST', headers: { ...headers, 'content-type': 'application/json' } }, resolve).end(HELLO),
  );
  assert.equal((await json(bare)).result.protocolVersion, '2025-06-18');
});

test('300 tools, and tools whose names differ only in a dot or a space, are all served, and a failure arrives whole', async (t) => {
  const SETUP = `for (const name of ['get.user', 'get_user', 'get user', ...Array(295).keys()]) tools.push({ name: String(name), inputSchema: {} });
    const run = (asked) => asked.name === 'run' ? asked.arguments.answer : { result: { content: text(asked.name) } };
    handlers['tools/call'] = run;`;
  const run = { ...RUN, env: { SETUP } };
  const pins = await pinsOf('s', serverArchive(), run);
  const { daemon } = await served(t, (root) => environment(testServer(root, '1', { run, ...pins }).grant('s'), ['s']));
  const { names, text, call } = await overHttp(t, await tokenFor(daemon, 'one'));
  const all = await names();
  assert.equal(new Set(all).size, 300);
  const alike = await Promise.all(all.filter((name) => name.startsWith('s_get_user')).map((name) => text(name)));
  assert.deepEqual(
    [alike.toSorted(), await text('s_get_user')],
    [['"get user"', '"get.user"', '"get_user"'], '"get_user"'],
  );

  const result = {
    isError: true,
    content: [
      { type: 'text', text: 'x'.repeat(3000) },
      { type: 'image', data: 'AAAA', mimeType: 'image/png' },
    ],
  };
  assert.deepEqual(await call('s_run', { answer: { result } }), result);
  assert.equal(await text('s_run', { answer: { error: { code: -32_000, message: 'no' } } }), 'error[plugin_error]: no');
  const elicitations = [{ mode: 'url', url: 'https://example.invalid/', message: 'Go', elicitationId: '1' }];
  const ungranted = await call('s_run', {
    answer: { error: { code: -32_042, message: 'go there', data: { elicitations } } },
  });
  assert.doesNotMatch(JSON.stringify(ungranted), /example\.invalid/);
});

test('a result past the limit fails its call alone, and the server stays', async (t) => {
  withLimits(t, { server_message_bytes: LIMITS.output_bytes * 2 });
  const { run } = await serving(t);
  const life = await run('return kept.life');
  assert.equal((await run(`return 'x'.repeat(${LIMITS.output_bytes + 1})`)).length, LIMITS.output_bytes + 1);
  assert.equal(await run(`return 'x'.repeat(${LIMITS.server_message_bytes})`), 'output_too_large');
  assert.equal(await run('return kept.life'), life);
});

test('a short secret is replaced only as a whole word, and a result is not taken for a handshake', async (t) => {
  const file = join(scratch(t), 'secret');
  writeFileSync(file, 'us');
  const { station } = await serving(t, (root) => testServer(root).grant('s', { secrets: { PIN: { file } } }));
  const result = { content: [], protocolVersion: '1', status: 'user AA/us+A, pin=us' };
  const { output } = await station.call('s.run', { code: `answer({ result: ${JSON.stringify(result)} })` });
  assert.deepEqual(output, { ...result, status: 'user AA/us+A, pin=[secret]' });
});
