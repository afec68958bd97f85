// The `host` argument of a script's `invoke`. Values cross as JSON text, because the engine's own conversion
// cuts a string at its first NUL.
import type { QuickJSContext, QuickJSHandle } from 'quickjs-emscripten-core';
import type { Effect } from '../../../station/ports/runtime.js';
import type { Effects } from '../guest.js';

/** Runs inside QuickJS before the plugin does, with the same privileges as the plugin. */
const BRIDGE = `(perform) => {
  const { parse, stringify } = JSON;
  const effect = (kind, first, second) => {
    const [failure, answer] = parse(perform(kind, stringify(first) ?? 'null', stringify(second) ?? 'null'));
    if (failure) throw Object.assign(new Error(failure.text), { code: failure.code });
    return answer;
  };
  const host = {
    read: (path) => effect('read', path),
    write: (path, text) => void effect('write', path, text),
    remove: (path) => void effect('remove', path),
    list: (prefix = '') => effect('list', prefix),
    call: (service, request) => effect('call', service, request),
  };
  return {
    describe: async ({ describe }) => stringify(await describe()) ?? 'null',
    invoke: async ({ invoke }, command, input) => stringify(await invoke(parse(command), parse(input), host)) ?? 'null',
  };
}`;

function effectOf(kind: string, first: string, second: string): Effect {
  const text = (json: string, name: string): string => {
    if (json.startsWith('"')) return JSON.parse(json) as string;
    throw new TypeError(`the ${name} given to host.${kind} must be a string`);
  };
  if (kind === 'call') return { kind, service: text(first, 'service'), request: second };
  if (kind === 'list') return { kind, prefix: text(first, 'prefix') };
  if (kind === 'write') return { kind, path: text(first, 'path'), text: text(second, 'text') };
  return { kind: kind === 'remove' ? kind : 'read', path: text(first, 'path') };
}

/** An object whose `describe` and `invoke` take the plugin's exports, and resolve to its output as JSON text. */
export function openBridge(context: QuickJSContext, effects: () => Effects | undefined): QuickJSHandle {
  const perform = context.newFunction('perform', (kind, first, second) => {
    const effect = effectOf(context.getString(kind), context.getString(first), context.getString(second));
    const result = effects()?.perform(effect);
    if (!result) throw new Error('no call is running');
    if ('failure' in result) return context.newString(JSON.stringify([result.failure]));
    const answer = effect.kind === 'call' ? String(result.answer) : JSON.stringify(result.answer);
    return context.newString(`[null,${answer}]`);
  });
  const bridge = context.evalCode(BRIDGE, 'host', { type: 'global', strict: true }).unwrap();
  return context.callFunction(bridge, context.undefined, perform).unwrap();
}
