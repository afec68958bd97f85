// One call's fuel and memory. All its instances draw on the same two counters, and trap when one is negative.
import { StationError } from '../../../schemas/errors.js';
import type { CallLimits } from '../../../schemas/limits.js';
import type { MeteredModule } from './rewrite.js';

/** The module from which metered code imports `fuel` and `memory`. */
export const METER_IMPORT = 'station:meter';
export const PAGE_BYTES = 65_536;
/** About what V8 spends on one entry of a function table. */
export const TABLE_ENTRY_BYTES = 32;

type Counter = { value: bigint } & WebAssembly.Global;

/** An instance keeps the counters that it was made with, so the calls that share an instance share these, one at a time. */
export function newCounters(): { fuel: Counter; memory: Counter } {
  const counter = (): Counter => new WebAssembly.Global({ value: 'i64', mutable: true }, 0n);
  return { fuel: counter(), memory: counter() };
}

export class Meter {
  readonly memoryBytes: number;

  #fuelUsedAtHalt: number | undefined;

  constructor(
    private readonly limits: CallLimits,
    readonly counters = newCounters(),
  ) {
    this.memoryBytes = limits.memory_mib * 2 ** 20;

    this.counters.fuel.value = BigInt(limits.fuel);
    this.counters.memory.value = BigInt(this.memoryBytes);
  }

  /** Charges the module's own memories and tables before they exist. */
  instantiate({ module, initialBytes }: MeteredModule, imports: WebAssembly.Imports = {}): WebAssembly.Instance {
    this.counters.memory.value -= BigInt(initialBytes);
    this.check();
    return new WebAssembly.Instance(module, { ...imports, [METER_IMPORT]: this.counters });
  }

  /** Runs the host's own set-up without charging the plugin fuel. */
  async unmetered<Value>(work: () => Promise<Value>): Promise<Value> {
    const left = this.counters.fuel.value;
    this.counters.fuel.value = BigInt(Number.MAX_SAFE_INTEGER);
    try {
      return await work();
    } finally {
      this.counters.fuel.value = left;
    }
  }

  /** Call when a host-managed memory is full. The code traps at its next fuel check, which it cannot catch. */
  exhaustMemory(): void {
    this.#fuelUsedAtHalt = this.fuelUsed();
    this.counters.memory.value = this.counters.fuel.value = -1n;
  }

  fuelUsed(): number {
    const { fuel } = this.limits;
    return this.#fuelUsedAtHalt ?? Math.max(0, Math.min(fuel, fuel - Number(this.counters.fuel.value)));
  }

  exceeded(): StationError | undefined {
    const { fuel, memory_mib } = this.limits;
    if (this.counters.memory.value < 0n)
      return new StationError('memory_exhausted', `the call needed more than ${memory_mib} MiB of memory`);
    if (this.counters.fuel.value < 0n)
      return new StationError('fuel_exhausted', `the call needed more than ${fuel} fuel`);
    return undefined;
  }

  check(): void {
    const error = this.exceeded();
    if (error) throw error;
  }
}
