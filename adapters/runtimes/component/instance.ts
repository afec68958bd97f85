// One call of a component: a fresh instance, linked only to the plugin world's imports and the WASI stubs.
import { compileFunction } from 'node:vm';
import { StationError } from '../../../schemas/errors.js';
import type { Effect, EffectAnswer } from '../../../station/ports/runtime.js';
import type { Effects, LoadedPlugin } from '../guest.js';
import type { Component } from '../jobs.js';
import type { MeteredModule } from '../meter/rewrite.js';
import { StubWasi } from './wasi.js';

/** For each instance the glue tries `promising`, which Node lacks, and the error costs more than the rest of a small call. */
const GLUE_OPTIONS = {
  shim: { globals: { WebAssembly: { __proto__: WebAssembly, promising: (work: unknown): unknown => work } } },
};

type Instantiate = (
  getModule: (name: string) => MeteredModule | undefined,
  imports: object,
  instantiateModule: (module: MeteredModule, imports?: WebAssembly.Imports) => WebAssembly.Instance,
  options: typeof GLUE_OPTIONS,
) => { describe(): string; invoke(command: string, input: string): string };

/** A WIT `result`, in jco's form. */
type WitResult = { tag: 'ok'; val: EffectAnswer } | { tag: 'err'; val: string };

function worldImports(effects: Effects): Record<string, object> {
  const perform = (effect: Effect): WitResult => {
    const result = effects.perform(effect);
    return 'failure' in result ? { tag: 'err', val: result.failure.text } : { tag: 'ok', val: result.answer };
  };
  return {
    'station:plugin/workspace': {
      read: (path: string) => perform({ kind: 'read', path }),
      write: (path: string, text: string) => perform({ kind: 'write', path, text }),
      remove: (path: string) => perform({ kind: 'remove', path }),
      list: (prefix: string) => perform({ kind: 'list', prefix }),
    },
    'station:plugin/services': {
      call: (service: string, request: string) => perform({ kind: 'call', service, request }),
    },
  };
}

/** Exposes only the own properties of `members`, so an import cannot name an inherited one. */
function only(members: object, prefix = ''): object {
  return new Proxy(members, {
    get(_members, key) {
      const name = String(key);
      if (!Object.hasOwn(members, name))
        throw new StationError('artifact_invalid', `the component imports ${prefix}${name}, which does not exist`);
      const member: unknown = Reflect.get(members, name);
      return typeof member === 'object' && member !== null ? only(member, `${name}#`) : member;
    },
  });
}

/** The WASI stubs are made only for a component that imports one. */
function importsOf(effects: Effects, wasi: StubWasi): object {
  const world = only(worldImports(effects));
  let stubs: object | undefined;
  const holderOf = (name: string): object => (name.startsWith('wasi:') ? (stubs ??= only(wasi.interfaces())) : world);
  return new Proxy({}, { get: (_none, name): unknown => Reflect.get(holderOf(String(name)), name) });
}

export function loadComponent({ glue, modules }: Component): LoadedPlugin {
  const instantiate = (compileFunction(glue) as () => Instantiate)();
  return (entry, effects, meter) => {
    const wasi = new StubWasi();
    try {
      const plugin = instantiate(
        (name) => modules.get(name),
        importsOf(effects, wasi),
        (module, imports) => meter.instantiate(module, imports),
        GLUE_OPTIONS,
      );
      return entry.kind === 'describe' ? plugin.describe() : plugin.invoke(entry.command, entry.input);
    } catch (error) {
      // jco throws the error value of a WIT result directly.
      if (typeof error === 'string') throw effects.errorFor(error);
      throw wasi.stopped ?? (error instanceof WebAssembly.RuntimeError ? wasi.crash(error.message) : error);
    }
  };
}
