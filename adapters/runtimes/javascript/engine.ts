// QuickJS, metered like any other Wasm. Its own interrupt counter would miss the work inside built-in
// functions, and its own memory limit does not hold.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import variant from '@jitl/quickjs-wasmfile-release-sync';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSWASMModule,
} from 'quickjs-emscripten-core';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { orUndefined } from '../../fallible.js';
import { type Meter, PAGE_BYTES } from '../meter/meter.js';
import { compileMetered, type MeteredModule } from '../meter/rewrite.js';

/** The sizes of memory that this build of the engine accepts. */
const LEAST_PAGES = 256;
const MOST_PAGES = 32_768;
/** Emscripten tries to grow memory this many times, asking for less each time, before it gives up. */
const GROW_ATTEMPTS = 3;
const ZEROS = Buffer.alloc(PAGE_BYTES);

export function compileEngine(): MeteredModule {
  const path = createRequire(import.meta.url).resolve('@jitl/quickjs-wasmfile-release-sync/wasm');
  return compileMetered(readFileSync(path));
}

/** One instance of the whole engine. Making one costs more than most calls do, so a thread resets its own and keeps it. */
export class Engine {
  static #idle: Engine | undefined;
  readonly memory = new WebAssembly.Memory({ initial: LEAST_PAGES, maximum: MOST_PAGES });
  #pages: { now: Buffer; initial: Buffer }[] = [];
  #quickjs: QuickJSWASMModule | undefined;
  #refusals = 0;

  private constructor(private meter: Meter) {
    // A full memory ends the call. The engine alone would throw an error that scripts can catch.
    const grow = this.memory.grow.bind(this.memory);

    this.memory.grow = (pages) => {
      const fits = this.memory.buffer.byteLength + pages * PAGE_BYTES <= this.meter.memoryBytes;
      const before = fits ? orUndefined(() => grow(pages)) : undefined;
      this.#refusals = before === undefined ? this.#refusals + 1 : 0;
      if (this.#refusals === GROW_ATTEMPTS) this.meter.exhaustMemory();
      if (before === undefined) throw new RangeError('the memory is full');
      return before;
    };
  }

  /** An engine whose memory is, byte for byte, that of a new one. */
  static take(meter: Meter): Engine {
    if (meter.memoryBytes < LEAST_PAGES * PAGE_BYTES)
      throw new StationError('memory_exhausted', 'the javascript runtime needs at least 16 MiB of memory');
    const engine = Engine.#idle?.meter.counters === meter.counters ? Engine.#idle : new Engine(meter);
    Engine.#idle = undefined;
    engine.meter = meter;
    return engine;
  }

  /** No handle of the context needs freeing, since the memory is reset or dropped after the call. */
  async newContext(module: MeteredModule): Promise<QuickJSContext> {
    this.#quickjs ??= await this.#instantiate(module);
    return this.#quickjs.newRuntime({ maxStackSizeBytes: LIMITS.script_stack_bytes }).newContext();
  }

  /** Only for a call that has returned, since a trap leaves the stack pointer anywhere. A memory that grew is dropped. */
  release(): void {
    if (this.memory.buffer.byteLength > LEAST_PAGES * PAGE_BYTES || this.#refusals > 0) return;
    // Comparing first keeps the pages that no call has touched out of the process's resident memory.
    for (const { now, initial } of this.#pages) if (!now.equals(initial)) now.set(initial);
    Engine.#idle = this;
  }

  async #instantiate(module: MeteredModule): Promise<QuickJSWASMModule> {
    const options = newVariant(variant as unknown as typeof variant.default, {
      wasmMemory: this.memory,
      emscriptenModule: {
        instantiateWasm: (imports, onSuccess) => {
          const instance = this.meter.instantiate(module, imports);
          onSuccess(instance);
          return instance.exports;
        },
      },
    });
    const quickjs = await newQuickJSWASMModuleFromVariant(options);
    this.#pages = Array.from({ length: LEAST_PAGES }, (_, page) => {
      const now = Buffer.from(this.memory.buffer, page * PAGE_BYTES, PAGE_BYTES);
      return { now, initial: now.equals(ZEROS) ? ZEROS : Buffer.from(now) };
    });
    return quickjs;
  }
}
