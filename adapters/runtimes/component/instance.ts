// One call of a component: a fresh instance, linked to the world's imports and nothing else.
import { compileFunction } from 'node:vm';
import type { Effect, EffectAnswer } from '../../../station/ports.js';
import type { Effects, Guest } from '../guest.js';
import type { Component } from '../jobs.js';
import type { MeteredModule } from '../meter/rewrite.js';

type Instantiate = (
  getModule: (name: string) => MeteredModule | undefined,
  imports: object,
  instantiateModule: (module: MeteredModule, imports?: WebAssembly.Imports) => WebAssembly.Instance,
) => { describe(): string; invoke(command: string, input: string): string };

/** A WIT `result`, as jco takes it. */
type Result = { tag: 'ok'; val: EffectAnswer } | { tag: 'err'; val: string };

/** No object here has a prototype, so an import cannot name something inherited. */
function worldImports(effects: Effects): object {
  const perform = (effect: Effect): Result => {
    const result = effects.perform(effect);
    return 'failure' in result ? { tag: 'err', val: result.failure.text } : { tag: 'ok', val: result.answer };
  };
  return {
    __proto__: null,
    'station:plugin/workspace': {
      __proto__: null,
      read: (path: string) => perform({ kind: 'read', path }),
      write: (path: string, text: string) => perform({ kind: 'write', path, text }),
      remove: (path: string) => perform({ kind: 'remove', path }),
      list: (prefix: string) => perform({ kind: 'list', prefix }),
    },
    'station:plugin/services': {
      __proto__: null,
      call: (service: string, request: string) => perform({ kind: 'call', service, request }),
    },
  };
}

export function loadComponent({ glue, modules }: Component): Guest {
  const instantiate = (compileFunction(glue) as () => Instantiate)();
  return (entry, effects, meter) => {
    const plugin = instantiate(
      (name) => modules.get(name),
      worldImports(effects),
      (module, imports) => meter.instantiate(module, imports),
    );
    try {
      return entry.kind === 'describe' ? plugin.describe() : plugin.invoke(entry.command, entry.input);
    } catch (error) {
      // jco throws the error case of a result as it is.
      throw typeof error === 'string' ? effects.errorFor(error) : error;
    }
  };
}
