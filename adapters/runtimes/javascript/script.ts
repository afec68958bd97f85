// One call of a JavaScript plugin: evaluate its module, call its export, and run its promises to their end.
import type { QuickJSContext, QuickJSHandle } from 'quickjs-emscripten-core';
import { StationError } from '../../../schemas/errors.js';
import type { LoadedPlugin } from '../guest.js';
import type { MeteredModule } from '../meter/rewrite.js';
import type { Discard } from './discard.js';
import { Engine } from './engine.js';

const FILE = 'plugin.js';
const LINE = /plugin\.js:(\d+)/;

interface Thrown {
  name: string;
  message: string;
  line: string | undefined;
}

type ScriptResult = { value: QuickJSHandle; error?: undefined } | { error: QuickJSHandle };

/** A script may throw any value. */
function readThrown(context: QuickJSContext, handle: QuickJSHandle): Thrown {
  const value: unknown = context.dump(handle);
  const { name, message, stack } = Object(value) as Record<string, unknown>;
  const text = typeof value === 'object' ? JSON.stringify(value) : String(value as string);
  return {
    name: typeof name === 'string' ? name : 'Error',
    message: typeof message === 'string' ? message : text,
    line: typeof stack === 'string' ? LINE.exec(stack)?.[1] : undefined,
  };
}

function located({ name, message, line }: Thrown): string {
  return `${name}: ${message}${line ? ` (line ${line})` : ''}`;
}

/** Recognizes the errors that QuickJS throws at its own stack and memory limits. */
function limitError({ name, message }: Thrown): StationError | undefined {
  if (name !== 'InternalError' && name !== 'SyntaxError') return undefined;
  if (message === 'stack overflow') return new StationError('plugin_trapped', 'the plugin overflowed its stack');
  if (message === 'out of memory')
    return new StationError('memory_exhausted', 'the call asked for more memory than the engine can address');
  return undefined;
}

/** Effects are synchronous and there are no timers, so a promise still pending when the jobs run out never settles. */
function settle(context: QuickJSContext, result: ScriptResult, errorFor: typeof loadError): QuickJSHandle {
  const fail = (handle: QuickJSHandle): never => {
    const thrown = readThrown(context, handle);
    throw limitError(thrown) ?? errorFor(thrown);
  };
  if (result.error) return fail(result.error);
  const jobs = context.runtime.executePendingJobs();
  if (jobs.error) return fail(jobs.error);
  const state = context.getPromiseState(result.value);
  if (state.type === 'pending')
    throw errorFor({ name: 'Error', message: 'the plugin waits for a promise that never settles', line: undefined });
  return state.type === 'rejected' ? fail(state.error) : state.value;
}

function loadError(thrown: Thrown): StationError {
  const imported = /^could not load module '(.*)'$/s.exec(thrown.message)?.[1];
  if (imported === undefined)
    return new StationError('artifact_invalid', `the module fails to load: ${located(thrown)}`);
  return new StationError('artifact_invalid', `the module imports ${imported}, and a plugin can import nothing`, {
    hint: 'bundle it into one ES module that uses no Node or browser API',
  });
}

function evaluate(context: QuickJSContext, source: string): QuickJSHandle {
  const exports = settle(context, context.evalCode(source, FILE, { type: 'module' }), loadError);
  for (const name of ['describe', 'invoke']) {
    if (context.typeof(context.getProp(exports, name)) !== 'function')
      throw new StationError('artifact_invalid', `the module does not export a function named ${name}`);
  }
  return exports;
}

export function scriptsOn(module: MeteredModule, discard: Discard): (source: string) => LoadedPlugin {
  return (source) => async (entry, effects, meter) => {
    const engine = Engine.take(meter);
    const { context, bridge } = await meter.unmetered(() => engine.start(module, effects));
    const exports = evaluate(context, source);
    const texts = entry.kind === 'invoke' ? [JSON.stringify(entry.command), entry.input] : [];
    const result = context.callMethod(bridge, entry.kind, [exports, ...texts.map((text) => context.newString(text))]);
    // A plain Error is the plugin's message to its caller. Any other kind is likely a bug, so it gets its line.
    const callError = (thrown: Thrown): StationError =>
      effects.errorFor(thrown.name === 'Error' ? thrown.message : located(thrown));
    const output = context.getString(settle(context, result, callError));
    engine.release(discard);
    return output;
  };
}
