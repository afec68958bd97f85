// One call's fuel and memory. All its instances draw on the same two counters, and trap when one is negative.
import { StationError } from '../../../schemas/errors.js';
import type { CallLimits } from '../../../schemas/limits.js';
import type { MeteredModule } from './rewrite.js';

/** The module from which metered code imports `fuel` and `memory`. */
export const METER_IMPORT = 'station:meter';
export const PAGE_BYTES = 65_536;
/** About what V8 spends on one entry of a function table. */
export const TABLE_ENTRY_BYTES = 32;

function counter(value: number): { value: bigint } & WebAssembly.Global {
  return new WebAssembly.Global({ value: 'i64', mutable: true }, BigInt(value));
}

export class Meter {
  readonly memoryBytes: number;
  readonly #fuel: { value: bigint } & WebAssembly.Global;
  readonly #memory: { value: bigint } & WebAssembly.Global;
  #fuelUsedAtHalt: number | undefined;

  constructor(private readonly limits: CallLimits) {
    this.memoryBytes = limits.memory_mib * 2 ** 20;
    this.#fuel = counter(limits.fuel);
    this.#memory = counter(this.memoryBytes);
  }

  /** Charges the module's own memories and tables before they exist. */
  instantiate({ module, initialBytes }: MeteredModule, imports: WebAssembly.Imports = {}): WebAssembly.Instance {
    this.#memory.value -= BigInt(initialBytes);
    this.check();
    return new WebAssembly.Instance(module, {
      ...imports,
      [METER_IMPORT]: { fuel: this.#fuel, memory: this.#memory },
    });
  }

  /** Runs the host's own set-up without charging the plugin fuel. */
  async unmetered<Value>(work: () => Promise<Value>): Promise<Value> {
    const left = this.#fuel.value;
    this.#fuel.value = BigInt(Number.MAX_SAFE_INTEGER);
    try {
      return await work();
    } finally {
      this.#fuel.value = left;
    }
  }

  /** Call when a host-managed memory is full. The code traps at its next fuel check, which it cannot catch. */
  exhaustMemory(): void {
    this.#fuelUsedAtHalt = this.fuelUsed();
    this.#memory.value = this.#fuel.value = -1n;
  }

  fuelUsed(): number {
    const { fuel } = this.limits;
    return this.#fuelUsedAtHalt ?? Math.max(0, Math.min(fuel, fuel - Number(this.#fuel.value)));
  }

  exceeded(): StationError | undefined {
    const { fuel, memory_mib } = this.limits;
    if (this.#memory.value < 0n)
      return new StationError('memory_exhausted', `the call needed more than ${memory_mib} MiB of memory`);
    if (this.#fuel.value < 0n) return new StationError('fuel_exhausted', `the call needed more than ${fuel} fuel`);
    return undefined;
  }

  check(): void {
    const error = this.exceeded();
    if (error) throw error;
  }
}
