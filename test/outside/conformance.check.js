// The official MCP conformance suite, against the daemon. docs/reference/mcp-clients.md lists those left out.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { tokenFor, VERSIONS } from '../mcp/client.js';
import { sdkPlugin } from '../servers/sdk-plugin.js';
import { served } from '../support/daemon.js';
import { environment } from '../support/environment.js';
import { atEnd, scratch } from '../support/story.js';

const TOOL_SCENARIOS = [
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

const words = (text) => text.trim().split(/\s+/);
const IN_BOTH =
  words(`tools-call-with-progress completion-complete resources-list resources-read-text resources-read-binary
  resources-templates-read prompts-list prompts-get-simple prompts-get-with-args prompts-get-embedded-resource prompts-get-with-image`);
/** By the client's protocol: the scenarios that need an MCP server behind the station. */
const SERVER_SCENARIOS = {
  '2025-11-25': [
    ...IN_BOTH,
    ...words(`server-initialize ping logging-set-level tools-call-with-logging tools-call-sampling tools-call-elicitation
    elicitation-sep1034-defaults elicitation-sep1330-enums resources-subscribe resources-unsubscribe`),
  ],
  '2026-07-28': [...IN_BOTH, 'sep-2164-resource-not-found'],
};
/** These check the names that the server gives its requests, which only a server of 2026-07-28 does. */
const INPUT_SCENARIOS =
  words(`basic-elicitation basic-sampling request-state multi-round missing-input-response non-tool-request
  result-type unsupported-methods tampered-state capability-check ignore-extra-params validate-input`).map(
    (name) => `input-required-result-${name}`,
  );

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

/** Each scenario has a token, and so a server process, of its own: some leave a question unanswered. */
async function conforms(t, arrange, scenariosOf) {
  const { daemon } = await served(t, arrange, { poll_ms: 0 });
  const cwd = scratch(t);
  for (const version of VERSIONS) {
    for (const [index, scenario] of scenariosOf(version).entries()) {
      await t.test(`${scenario} in ${version}`, async () => {
        const url = await withToken(t, await tokenFor(daemon, `${version}-${index}`));
        const options = ['server', '--url', url, '--scenario', scenario, '--spec-version', version];
        const { stdout } = await promisify(execFile)('mcp-conformance', options, { cwd, timeout: 60_000 }).catch(
          (error) => assert.fail(`${error.message}\n${error.stdout}`),
        );
        assert.match(stdout, /Passed: ([1-9]\d*)\/\1, 0 failed/);
      });
    }
  }
}

const behind =
  (...args) =>
  async (repo) =>
    environment(await sdkPlugin(repo, ...args), ['test']);

test('the conformance suite passes with a JavaScript plugin', (t) => conforms(t, fixture, () => TOOL_SCENARIOS));

test('it passes with a server of 2025-11-25', (t) => conforms(t, behind(), (version) => SERVER_SCENARIOS[version]));

test('it passes with a server of 2026-07-28', (t) =>
  conforms(t, behind('modern'), (version) => [
    ...SERVER_SCENARIOS[version],
    ...(version === VERSIONS[1] ? INPUT_SCENARIOS : []),
  ]));
