// The official server-everything, with every feature that it has: in the sandbox, and as a remote server over each transport.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { eventually, scratch } from '../support/story.js';
import { added, mockApi, textOf } from './compared.js';
import { freePort, startServer } from './server.js';

const [NAME, VERSION] = ['@modelcontextprotocol/server-everything', '2026.8.31'];
/** Puts times out of a comparison. */
const timeless = (value) => JSON.stringify(value).replace(/\d+:\d\d:\d\d(.[AP]M)?/g, 'TIME');

/** `words` name the server to `station add`. */
async function hasEveryFeature(t, words, api) {
  const { governed, same, effects } = await added(t, [...words, '--capability', 'sampling,elicitation']);
  const called = (name, input) => same(({ call }) => call(name, input));

  await t.test('its lists and instructions', async () => {
    const tools = await same(async ({ client, unprefixed }) =>
      unprefixed((await client.listTools()).tools).map(({ execution: _, ...tool }) => tool),
    );
    assert.ok(tools.some(({ title, annotations, outputSchema }) => title && annotations && outputSchema));
    await same(async ({ client, unprefixed }) => unprefixed((await client.listPrompts()).prompts));
    await same(async ({ client }) => [
      (await client.listResources()).resources,
      (await client.listResourceTemplates()).resourceTemplates,
    ]);
    await same(async ({ client }) =>
      client.getInstructions().slice(client.getInstructions().indexOf('# Everything Server')),
    );
  });

  await t.test('its tools', async () => {
    assert.equal(textOf(await called('echo', { message: 'hi' })), 'Echo: hi');
    await called('get-sum', { a: 1, b: 2 });
    assert.equal((await called('get-sum', { a: 'one' })).isError, true);
    await called('get-tiny-image');
    await called('get-annotated-message', { messageType: 'error', includeImage: true });
    await called('get-structured-content', { location: 'Chicago' });
    for (const name of ['get-resource-links', 'get-resource-reference'])
      await same(async ({ call }) => timeless(await call(name)));
    assert.match(
      textOf(await governed.call('simulate-research-query', { topic: 'trains' })),
      /Research Report: trains/,
    );
  });

  await t.test('its prompts, resources and completions', async () => {
    const prompts = {
      'simple-prompt': {},
      'args-prompt': { city: 'Oslo' },
      'resource-prompt': { resourceType: 'Text', resourceId: '1' },
    };
    for (const [name, input] of Object.entries(prompts))
      await same(async ({ client, prefix }) =>
        timeless(await client.getPrompt({ name: prefix + name, arguments: input })),
      );
    const [{ uri }] = (await governed.client.listResources()).resources;
    for (const one of [uri, 'demo://resource/dynamic/text/7'])
      await same(async ({ client }) => timeless(await client.readResource({ uri: one })));
    const { completion } = await same(({ client, prefix }) =>
      client.complete({
        ref: { type: 'ref/prompt', name: `${prefix}completable-prompt` },
        argument: { name: 'department', value: 'E' },
      }),
    );
    assert.deepEqual(completion.values, ['Engineering']);
    await same(({ client }) =>
      client.complete({
        ref: { type: 'ref/resource', uri: 'demo://resource/dynamic/text/{resourceId}' },
        argument: { name: 'resourceId', value: '1' },
      }),
    );
    await same(async ({ client, call }) => {
      const [link] = (await call('gzip-file-as-resource', { name: 'data.gz', data: `http://${api.host}/` })).content;
      return [link, await client.readResource({ uri: link.uri })];
    });
  });

  await t.test('its requests to the client', async () => {
    assert.match(textOf(await called('trigger-sampling-request', { prompt: 'Why?' })), /An answer/);
    assert.match(textOf(await called('trigger-elicitation-request')), /Name: A/);
    const input = { url: 'https://example.invalid/', elicitationId: 'one' };
    assert.match(textOf(await called('trigger-url-elicitation', input)), /completed/);
    assert.equal(
      await same(({ call }) =>
        call('trigger-url-elicitation', { ...input, errorPath: true }).catch(({ code }) => code),
      ),
      -32_042,
    );
    assert.equal(effects().filter((effect) => effect.startsWith('client ')).length, 3);
  });

  await t.test('its progress, logs, subscriptions and cancellation', async () => {
    const steps = await same(async ({ call }) => {
      const seen = [];
      await call(
        'trigger-long-running-operation',
        { duration: 0.6, steps: 3 },
        { onprogress: ({ progress, total }) => seen.push(`${progress}/${total}`) },
      );
      return seen.slice(0, 2);
    });
    assert.deepEqual(steps, ['1/3', '2/3']);
    const uri = 'demo://resource/dynamic/text/1';
    await same(async ({ client, call, heard }) => {
      await client.setLoggingLevel('debug');
      await client.subscribeResource({ uri });
      heard.length = 0;
      for (const name of ['toggle-subscriber-updates', 'toggle-simulated-logging'])
        await call(name).then(() => call(name));
      const first = (method) => eventually(() => heard.find((one) => one.method === `notifications/${method}`));
      return [
        (await first('resources/updated')).params,
        /level.message/i.test((await first('message')).params.data),
        await client.unsubscribeResource({ uri }),
      ];
    });
    await same(async ({ call }) => {
      const cancel = new AbortController();
      const options = { signal: cancel.signal, onprogress: () => cancel.abort() };
      await assert.rejects(call('trigger-long-running-operation', { duration: 100, steps: 500 }, options));
      return call('echo', { message: 'after' });
    });
  });
  return governed;
}

test('server-everything in the sandbox', async (t) => {
  const api = await mockApi(t, 'some data');
  const { call } = await hasEveryFeature(t, [`npm:${NAME}@${VERSION}`, '--host', api.host], api);
  assert.equal(JSON.parse(textOf(await call('get-env'))).USER, 'plugin');
  assert.match(textOf(await call('get-roots-list')), /URI: file:\/\/.*\/work\//);
});

for (const [transport, path] of Object.entries({ streamableHttp: 'mcp', sse: 'sse' }))
  test(`server-everything as a remote server, over ${transport}`, async (t) => {
    const [folder, port] = [scratch(t), await freePort()];
    execFileSync('npm', ['install', '--prefix', folder, '--ignore-scripts', '--silent', `${NAME}@${VERSION}`]);
    const program = join(folder, 'node_modules', NAME, 'dist/index.js');
    await startServer(t, 'env', [`PORT=${port}`, process.execPath, program, transport], /on port/);
    await hasEveryFeature(t, [`http://127.0.0.1:${port}/${path}`, '--id', 'everything'], await mockApi(t, 'some data'));
  });
