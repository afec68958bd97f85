// Environments for tests, and plugins that contribute whatever their config says.
import { callTool } from '../../dist/station/environment/tool-call.js';

const ANY = { any: true };
export const UNBOUND = {
  tools: ANY,
  state_keys: ANY,
  action_kinds: ANY,
  tool_gates: ANY,
  guards: ANY,
  hooks: ['step-start', 'before-inference', 'after-inference', 'after-tool', 'step-end'],
};

export const environment = (repo, plugins, fields = {}) =>
  repo.document('environments/e.yaml', 'Environment', { id: 'e', plugins, ...fields });

/** Its resolve answers with its config section. `ID.act` runs `body`, which sees `input`. */
export function factory(repo, id, { body = 'return {};', version = '1', grant, ...fields } = {}) {
  const prelude = `if (command === 'resolve') { if (input.refuse) throw new Error('bad section'); return input; }
    if (command.endsWith('.act')) { ${body} }`;
  return repo
    .manifest(id, version, { commands: ['resolve', `${id}.act`, `${id}.version`], prelude, bound: UNBOUND, ...fields })
    .grant(id, { intercepts: true, ...grant });
}

export async function toolNames({ owner }) {
  const { environments } = owner.station;
  return environments.listed(await environments.current('e')).map(({ name }) => name);
}

export async function useTool({ owner }, name, input = {}, more = {}) {
  const { station } = owner;
  const callContext = {
    station,
    live: await station.environments.current('e'),
    allocation: 'default',
    caller: 'test',
    signal: new AbortController().signal,
    onWait() {},
    refresh: () => station.environments.current('e'),
    onInvocation() {},
    ...more,
  };
  return callTool(callContext, name, input);
}

/** The output, or the code of whatever refused the call. */
export async function toolAnswer(...call) {
  const { output, error } = await useTool(...call).catch((thrown) => ({ error: thrown.problem }));
  return error ? error.code : output;
}
