// The tool scenarios of the official MCP conformance suite, against the daemon. docs/reference/mcp-clients.md lists those left out.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { tokenFor, VERSIONS } from '../mcp/client.js';
import { served } from '../support/daemon.js';
import { environment } from '../support/environment.js';
import { atEnd, scratch } from '../support/story.js';

const SCENARIOS = [
  'tools-list',
  'tools-call-simple-text',
  'tools-call-image',
  'tools-call-audio',
  'tools-call-embedded-resource',
  'tools-call-mixed-content',
  'tools-call-error',
  'json-schema-2020-12',
  'dns-rebinding-protection',
];

const image = { type: 'image', mimeType: 'image/png', data: 'iVBORw0KGgo=' };
const resource = { type: 'resource', resource: { uri: 'test://note', mimeType: 'text/plain', text: 'a note' } };
const OUTPUTS = {
  'test.simple_text': 'some text',
  'test.image_content': { content: [image] },
  'test.audio_content': { content: [{ type: 'audio', mimeType: 'audio/wav', data: 'UklGRg==' }] },
  'test.embedded_resource': { content: [resource] },
  'test.multiple_content_types': { content: [{ type: 'text', text: 'three kinds' }, image, resource] },
  'test.error_handling': null,
  'json.schema_2020_12_tool': 'ok',
};

const string = { type: 'string' };
const SCHEMA = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  type: 'object',
  $defs: { address: { $anchor: 'addressDef', type: 'object', properties: { street: string, city: string } } },
  properties: {
    name: string,
    address: { $ref: '#/$defs/address' },
    contactMethod: string,
    phone: string,
    email: string,
  },
  allOf: [{ anyOf: [{ required: ['phone'] }, { required: ['email'] }] }],
  if: { properties: { contactMethod: { const: 'phone' } }, required: ['contactMethod'] },
  // oxlint-disable-next-line unicorn/no-thenable -- A keyword of JSON Schema.
  then: { required: ['phone'] },
  else: { required: ['email'] },
  additionalProperties: false,
};

function fixture(repo) {
  const commands = Object.keys(OUTPUTS);
  const described = commands.map((name) => ({ name, ...(name.startsWith('json.') && { input_schema: SCHEMA }) }));
  const code = `export const describe = () => ({ api_version: 1, commands: ${JSON.stringify(described)} });
export function invoke(command) {
  const output = ${JSON.stringify(OUTPUTS)}[command];
  if (output === null) throw new Error('it always fails');
  return output;
}`;
  environment(repo.manifest('fixture', '1', { code, commands }).grant('fixture'), ['fixture']);
}

/** The suite cannot send a token. This adds it, and changes nothing else. */
async function withToken(t, { url, headers }) {
  const proxy = createServer((asked, answer) => {
    const onward = request(url, { method: asked.method, headers: { ...asked.headers, ...headers } }, (response) => {
      answer.writeHead(response.statusCode, response.headers).flushHeaders();
      response.pipe(answer);
    });
    asked.pipe(onward.on('error', () => answer.destroy()));
    answer.on('close', () => onward.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}/mcp/e`;
}

test('the official conformance suite passes', async (t) => {
  const { daemon } = await served(t, fixture, { poll_ms: 0 });
  const url = await withToken(t, await tokenFor(daemon, 'suite'));
  const cwd = scratch(t);
  for (const version of VERSIONS) {
    for (const scenario of SCENARIOS) {
      await t.test(`${scenario} in ${version}`, async () => {
        const words = ['server', '--url', url, '--scenario', scenario, '--spec-version', version];
        const { stdout } = await promisify(execFile)('mcp-conformance', words, { cwd, timeout: 60_000 }).catch(
          (error) => assert.fail(`${error.message}\n${error.stdout}`),
        );
        assert.match(stdout, /Passed: ([1-9]\d*)\/\1, 0 failed/);
      });
    }
  }
});
