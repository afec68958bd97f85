// Shared by both Wasm runtimes: a plugin's effects during one call, and turning the call's end into a result.
import { messageOf, problem, StationError, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import type { CallResult, Effect, EffectAnswer, Entry } from '../../station/ports/runtime.js';
import type { Outcome } from '../fallible.js';
import type { Meter } from './meter/meter.js';

/** Runs one call on a fresh instance, and returns its output as JSON text. */
export type LoadedPlugin = (entry: Entry, effects: Effects, meter: Meter) => string | Promise<string>;

export class Effects {
  readonly #failures = new Map<string, Problem>();

  constructor(private readonly ask: (effect: Effect) => Outcome<EffectAnswer>) {}

  perform(effect: Effect): { answer: EffectAnswer } | { failure: { code: string; text: string } } {
    const outcome = this.ask(effect);
    if ('value' in outcome) return { answer: outcome.value };
    const { code, message } = outcome.problem;
    const text = `${code}: ${clip(message, LIMITS.error_chars)}`;
    this.#failures.set(text, outcome.problem);
    return { failure: { code, text } };
  }

  /** A plugin may pass on an effect's failure, but cannot make one up: any other text is its own error. */
  errorFor(text: string): StationError {
    return StationError.from(this.#failures.get(text) ?? problem('plugin_error', text || 'the plugin gave no reason'));
  }
}

function problemFor(error: unknown): Problem {
  if (error instanceof StationError) return error.problem;
  const message = messageOf(error);
  if (message === 'Maximum call stack size exceeded')
    return problem('plugin_trapped', 'the plugin overflowed its stack');
  if (error instanceof RangeError && /^WebAssembly\..*(out of memory|could not allocate)/i.test(message))
    return problem('runtime_failed', message);
  return problem('plugin_trapped', `the plugin crashed: ${message}`);
}

export async function runGuest(guest: LoadedPlugin, entry: Entry, effects: Effects, meter: Meter): Promise<CallResult> {
  try {
    const output = await guest(entry, effects, meter);
    meter.check();
    if (Buffer.byteLength(output) <= LIMITS.output_bytes) return { output, fuel: meter.fuelUsed() };
    throw new StationError('output_too_large', `the output is more than ${LIMITS.output_bytes} bytes`);
  } catch (error) {
    // Running out of fuel or memory looks like any other trap, so only the meter knows the cause.
    const found = meter.exceeded()?.problem ?? problemFor(error);
    // The running function holds the count, and a crash loses it.
    const fuel = found.code === 'plugin_trapped' ? 0 : meter.fuelUsed();
    return { error: { ...found, message: clip(found.message, LIMITS.error_chars) }, fuel };
  }
}
