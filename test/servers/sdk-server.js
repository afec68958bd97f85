// A server on the official SDK, with the tools, prompts and resources that the conformance suite asks for, less their prefix
// `test_`, which is the plugin's id. With the argument `modern` it speaks only protocol 2026-07-28.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CLIENT_CAPABILITIES_META_KEY,
  inputRequired,
  ResourceNotFoundError,
  Server,
} from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

const text = (words) => ({ type: 'text', text: words });
const said = (words) => ({ content: [text(words)] });
const user = (...contents) => ({ messages: contents.map((content) => ({ role: 'user', content })) });
const PNG = 'iVBORw0KGgo=';

const form = (message, properties) =>
  inputRequired.elicit({ message, requestedSchema: { type: 'object', properties } });
const sample = (words) => inputRequired.createMessage({ ...user(text(words)), maxTokens: 100 });
const string = { type: 'string' };

/** Asks until it has an answer under `key`. */
const asking =
  (key, request, finish = (answer) => said(JSON.stringify(answer))) =>
  (input, { inputResponses }) =>
    inputResponses?.[key] ? finish(inputResponses[key]) : inputRequired({ inputRequests: { [key]: request(input) } });

const titled = [1, 2].map((n) => ({ const: `value${n}`, title: `Choice ${n}` }));
const options = ['option1', 'option2', 'option3'];

const TOOLS = {
  async tool_with_logging(_, { log }) {
    for (const step of ['started', 'processing data', 'completed'])
      await log('info', `Tool ${step}`).then(() => sleep(20));
    return said('logged');
  },
  async tool_with_progress(_, { _meta, notify }) {
    const progressToken = _meta?.progressToken;
    for (const progress of progressToken === undefined ? [] : [0, 50, 100])
      await notify({ method: 'notifications/progress', params: { progressToken, progress, total: 100 } }).then(() =>
        sleep(20),
      );
    return said('done');
  },
  sampling: asking('reply', ({ prompt }) => sample(prompt)),
  elicitation: asking('who', ({ message }) => form(message, { username: string, email: string })),
  elicitation_sep1034_defaults: asking('defaults', () =>
    form('Defaults', {
      name: { ...string, default: 'John Doe' },
      age: { type: 'integer', default: 30 },
      score: { type: 'number', default: 95.5 },
      status: { ...string, enum: ['active', 'inactive', 'pending'], default: 'active' },
      verified: { type: 'boolean', default: true },
    }),
  ),
  elicitation_sep1330_enums: asking('enums', () =>
    form('Choices', {
      untitledSingle: { ...string, enum: options },
      titledSingle: { ...string, oneOf: titled },
      legacyEnum: { ...string, enum: ['opt1', 'opt2', 'opt3'], enumNames: ['One', 'Two', 'Three'] },
      untitledMulti: { type: 'array', items: { ...string, enum: options } },
      titledMulti: { type: 'array', items: { anyOf: titled } },
    }),
  ),
  input_required_result_elicitation: asking(
    'user_name',
    () => form('Name?', { name: string }),
    ({ content }) => said(`Hello, ${content?.name}!`),
  ),
  input_required_result_sampling: asking('capital_question', () => sample('What is the capital of France?')),
  input_required_result_request_state: (_, { requestState }) =>
    requestState() === 'mine'
      ? said('state-ok')
      : inputRequired({ inputRequests: { confirm: form('Sure?', { ok: { type: 'boolean' } }) }, requestState: 'mine' }),
  input_required_result_multi_round(_, { requestState }) {
    const step = Number(requestState() ?? 0) + 1;
    const request = form(`Step ${step}`, { name: string, color: string });
    return step > 2
      ? said('done')
      : inputRequired({ inputRequests: { [`step${step}`]: request }, requestState: String(step) });
  },
  input_required_result_tampered_state: asking('confirm', () => form('Sure?', { ok: { type: 'boolean' } })),
  input_required_result_capabilities(_, { envelope }) {
    const { sampling, elicitation } = envelope[CLIENT_CAPABILITIES_META_KEY];
    return inputRequired({
      inputRequests: { ...(sampling && { a: sample('Hi') }), ...(elicitation && { b: form('Hi', {}) }) },
    });
  },
  roots: asking('roots', () => inputRequired.listRoots()),
};

const PROMPTS = {
  simple_prompt: () => user(text('This is a simple prompt for testing.')),
  prompt_with_arguments: ({ arg1, arg2 }) => user(text(`Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`)),
  prompt_with_embedded_resource: ({ resourceUri: uri }) =>
    user({ type: 'resource', resource: { uri, mimeType: 'text/plain', text: 'Embedded.' } }),
  prompt_with_image: () => user({ type: 'image', data: PNG, mimeType: 'image/png' }),
  input_required_result_prompt: asking(
    'user_context',
    () => form('Context?', { context: string }),
    () => user(text('With context.')),
  ),
};

const RESOURCES = {
  'test://static-text': { mimeType: 'text/plain', text: 'This is the content of the static text resource.' },
  'test://static-binary': { mimeType: 'image/png', blob: PNG },
};

function server() {
  const capabilities = {
    tools: { listChanged: true },
    prompts: {},
    resources: { subscribe: true },
    completions: {},
    logging: {},
  };
  const made = new Server({ name: 'fixture', version: '1' }, { capabilities });
  const named = (table, more) => Object.keys(table).map((name) => ({ name, description: name, ...more }));
  const handlers = {
    'tools/list': () => ({ tools: named(TOOLS, { inputSchema: { type: 'object' } }) }),
    'tools/call': ({ params }, { mcpReq }) => TOOLS[params.name](params.arguments, mcpReq),
    'prompts/list': () => ({ prompts: named(PROMPTS) }),
    'prompts/get': ({ params }, { mcpReq }) => PROMPTS[params.name](params.arguments, mcpReq),
    'resources/list': () => ({ resources: named(RESOURCES).map((one) => ({ ...one, uri: one.name })) }),
    'resources/templates/list': () => ({
      resourceTemplates: [{ name: 'data', uriTemplate: 'test://template/{id}/data' }],
    }),
    'resources/read'({ params: { uri } }) {
      const id = /^test:\/\/template\/(\w+)\/data$/.exec(uri)?.[1];
      if (!id && !RESOURCES[uri]) throw new ResourceNotFoundError(uri);
      return {
        contents: [{ uri, ...(RESOURCES[uri] ?? { mimeType: 'application/json', text: JSON.stringify({ id }) }) }],
      };
    },
    'resources/subscribe': () => ({}),
    'completion/complete': ({ params }) => ({ completion: { values: [`${params.argument.value}is`] } }),
  };
  for (const [method, handler] of Object.entries(handlers)) made.setRequestHandler(method, handler);
  return made;
}

serveStdio(server, { legacy: process.argv[2] === 'modern' ? 'reject' : 'serve' });
