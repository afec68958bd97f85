// QuickJS, metered like any other Wasm. Its own interrupt counter would miss the work inside built-in
// functions, and its own memory limit does not hold.
import { randomFillSync } from 'node:crypto';
import variant from '@jitl/quickjs-wasmfile-release-sync';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
} from 'quickjs-emscripten-core';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { orUndefined } from '../../fallible.js';
import type { Effects } from '../guest.js';
import { type Meter, PAGE_BYTES } from '../meter/meter.js';
import type { MeteredModule } from '../meter/rewrite.js';
import type { Discard } from './discard.js';
import { openBridge } from './host.js';
import { Snapshot } from './snapshot.js';

/** The sizes of memory that this build of the engine accepts. */
const LEAST_PAGES = 256;
const MOST_PAGES = 32_768;
/** Emscripten tries to grow memory this many times, asking for less each time, before it gives up. */
const GROW_ATTEMPTS = 3;
/** Emscripten would copy this program's path into the heap, and fuel would then depend on where that is installed. */
const PROGRAM_NAME = { thisProgram: 'quickjs' };

/** A context in which only the host's bridge has run. */
interface Started {
  context: QuickJSContext;
  bridge: QuickJSHandle;
  snapshot: Snapshot;
  /** Where the state of `Math.random` lies in the engine's memory. */
  seeds: BigUint64Array[];
}

/** QuickJS seeds `Math.random` with the microsecond at which the context was made, and has no call that sets the seed. */
function seedsIn({ used }: Snapshot, from_ms: number, to_ms: number): BigUint64Array[] {
  const [from, to] = [BigInt(from_ms) * 1000n, BigInt(to_ms + 1) * 1000n];
  const seeds = used.flatMap(({ now: { buffer, byteOffset } }) => {
    const words = new BigUint64Array(buffer, byteOffset, PAGE_BYTES / 8);
    const at = words.findIndex((word) => word >= from && word < to);
    return at < 0 ? [] : [words.subarray(at, at + 1)];
  });
  if (seeds.length > 0) return seeds;
  throw new StationError('runtime_failed', 'the clock was set while the JavaScript engine started');
}

/** One instance of the whole engine. Making one costs more than most calls do, so a thread keeps its own, and restores its memory after each call. */
export class Engine {
  static #idle: Engine | undefined;
  readonly memory = new WebAssembly.Memory({ initial: LEAST_PAGES, maximum: MOST_PAGES });
  #started: Started | undefined;
  #effects: Effects | undefined;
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

  /** No handle of the context needs freeing, since the memory is restored or dropped after the call. */
  async start(module: MeteredModule, effects: Effects): Promise<Started> {
    this.#effects = effects;
    this.#started ??= await this.#instantiate(module);
    for (const seed of this.#started.seeds) randomFillSync(seed);
    return this.#started;
  }

  /** Only for a call that has returned, since a trap leaves the stack pointer anywhere. A memory that grew is dropped. */
  release(discard: Discard): void {
    this.#effects = undefined;
    if (this.memory.buffer.byteLength > LEAST_PAGES * PAGE_BYTES || this.#refusals > 0) return;
    this.#started?.snapshot.restore(discard);
    Engine.#idle = this;
  }

  async #instantiate(module: MeteredModule): Promise<Started> {
    const options = newVariant(variant as unknown as typeof variant.default, {
      wasmMemory: this.memory,
      emscriptenModule: {
        ...PROGRAM_NAME,
        instantiateWasm: (imports, onSuccess) => {
          const instance = this.meter.instantiate(module, imports);
          onSuccess(instance);
          return instance.exports;
        },
      },
    });
    const quickjs = await newQuickJSWASMModuleFromVariant(options);
    const began = Date.now();
    const context = quickjs.newRuntime({ maxStackSizeBytes: LIMITS.script_stack_bytes }).newContext();
    const bridge = openBridge(context, () => this.#effects);
    // The snapshot comes after every handle that is kept.
    const snapshot = new Snapshot(this.memory);
    return { context, bridge, snapshot, seeds: seedsIn(snapshot, began, Date.now()) };
  }
}
