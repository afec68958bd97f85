// Runs for tests, against a model that follows a script.
import { readFileSync } from 'node:fs';
import { environment } from './environment.js';

const DEFAULT_LOOP = readFileSync(
  new URL('../../examples/plugins/default-loop/artifacts/default-loop.js', import.meta.url),
  'utf8',
);

/** `prelude` may return an action in place of the default loop's; it sees the state as `view`. */
export function loop(repo, version = '1', prelude = '') {
  const code = `${DEFAULT_LOOP.replace('export function invoke', 'function usual')}\nexport function invoke(command, view) { ${prelude}; return usual(command, view); } // ${version}`;
  return repo.plugin('default-loop', version, {
    code,
    commands: ['default-loop.next'],
    target_kind: 'actor-loop',
    capabilities: [],
  });
}

export function agent(repo, plugins, { agent: more, model, ...fields } = {}) {
  loop(repo).contract('standard', ['judge'], { target_kinds: ['tool', 'actor-loop'] });
  repo.document('services/llm.yaml', 'Service', {
    id: 'llm',
    model: { base_url: 'http://127.0.0.1:1/v1', models: ['large', 'small'], ...model },
  });
  return environment(repo, ['default-loop', ...plugins], {
    agent: { loop: 'default-loop', model: 'llm', ...more },
    ...fields,
  });
}

export const calls = (...list) => ({
  tool_calls: list.map(([name, input, id = 'same']) => ({
    id,
    name,
    arguments: typeof input === 'string' ? input : JSON.stringify(input),
  })),
});

/** Each line of the script is a text, part of a reply, or a function that gives either. Gives the requests that come. */
export function script(station, ...lines) {
  const requests = [];
  const call = async (_settings, request) => {
    requests.push(structuredClone(request));
    const next = lines.length > 1 ? lines.shift() : lines[0];
    const line = typeof next === 'function' ? await next() : next;
    return {
      model: request.model ?? 'large',
      text: '',
      tool_calls: [],
      truncated: false,
      usage: { input_tokens: 2, output_tokens: 1 },
      ...(typeof line === 'string' ? { text: line } : line),
    };
  };
  station.owner.station.services.model = { call };
  return requests;
}

/** The result, with the log as `events`, and `of(type)` for those of one type. */
export async function run(station, { resume, signal, ...request } = {}) {
  const result = await (resume
    ? station.ask('run_resume', { id: resume }, signal)
    : station.ask(
        'run',
        { environment: 'e', task: 'the task', allocation: 'default', caller: 'test', additions: [], ...request },
        signal,
      ));
  const events = station.owner.station.runs.log.events(result.id);
  return { ...result, events, of: (type) => events.filter((event) => event.type === type) };
}
