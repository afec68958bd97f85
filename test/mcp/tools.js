// An environment with a few plain tools, a tool gate and a hook.
import { environment, factory } from '../support/environment.js';

const CODE = `const input_schema = { type: 'array', items: { type: 'number' } };
export const describe = () => ({ api_version: 1, commands: [{ name: 'a.sum', input_schema },
  ...['a.echo', 'a.write', 'a.read', 'a.fail', 'a.spin'].map((name) => ({ name }))] });
export function invoke(command, input, host) {
  if (command === 'a.sum') return input.reduce((a, b) => a + b, 0);
  if (command === 'a.write') return host.write(input.path, input.text) ?? null;
  if (command === 'a.read') return host.read(input.path);
  if (command === 'a.fail') throw new Error('it broke');
  while (command === 'a.spin') { host.list(''); for (let i = 0; i < 2e5; i++); }
  return input;
}`;

const WATCH = `if (input.point) return { notes: input.input.noted ? ['seen'] : [] };
  return { decision: input.input.decision ?? 'allow' };`;

export const NAMES = ['a_sum', 'a_echo', 'a_write', 'a_read', 'a_fail', 'a_spin'];

export function tools(repo) {
  repo.manifest('a', '1', { code: CODE, commands: NAMES.map((name) => name.replace('_', '.')) }).grant('a');
  factory(repo, 'w', { body: WATCH });
  const w = { tool_gates: [{ command: 'w.act' }], hooks: [{ point: 'after-tool', command: 'w.act' }] };
  environment(repo, ['a', 'w'], { config: { w } });
}
