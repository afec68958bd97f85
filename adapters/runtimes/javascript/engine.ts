// QuickJS, metered like any other Wasm. Its own interrupt counter would miss the work inside built-in
// functions, and its own memory limit does not hold.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import variant from '@jitl/quickjs-wasmfile-release-sync';
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSContext } from 'quickjs-emscripten-core';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { PAGE_BYTES, type Meter } from '../meter/meter.js';
import { compileMetered, type MeteredModule } from '../meter/rewrite.js';

/** The sizes of memory that this build of the engine accepts. */
const LEAST_PAGES = 256;
const MOST_PAGES = 32_768;
/** Emscripten tries to grow memory this many times, asking for less each time, before it gives up. */
const GROW_ATTEMPTS = 3;

export function compileEngine(): MeteredModule {
  const path = createRequire(import.meta.url).resolve('@jitl/quickjs-wasmfile-release-sync/wasm');
  return compileMetered(readFileSync(path));
}

/** A memory that ends the call when it is full. The engine alone would throw an error that scripts can catch. */
function cappedMemory(meter: Meter): WebAssembly.Memory {
  const maximum = Math.min(meter.memoryBytes / PAGE_BYTES, MOST_PAGES);
  if (maximum < LEAST_PAGES)
    throw new StationError('memory_exhausted', 'the javascript runtime needs at least 16 MiB of memory');
  const memory = new WebAssembly.Memory({ initial: LEAST_PAGES, maximum });
  const grow = memory.grow.bind(memory);
  let refusals = 0;
  memory.grow = (pages) => {
    try {
      const before = grow(pages);
      refusals = 0;
      return before;
    } catch (error) {
      if (++refusals === GROW_ATTEMPTS) meter.exhaustMemory();
      throw error;
    }
  };
  return memory;
}

/** A new instance of the whole engine. It is dropped with its memory after one call, so no handle needs freeing. */
export async function startEngine(engine: MeteredModule, meter: Meter): Promise<QuickJSContext> {
  const options = newVariant(variant as unknown as typeof variant.default, {
    wasmMemory: cappedMemory(meter),
    emscriptenModule: {
      instantiateWasm(imports, onSuccess) {
        const instance = meter.instantiate(engine, imports);
        onSuccess(instance);
        return instance.exports;
      },
    },
  });
  const quickjs = await newQuickJSWASMModuleFromVariant(options);
  return quickjs.newRuntime({ maxStackSizeBytes: LIMITS.script_stack_bytes }).newContext();
}
