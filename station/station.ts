import type { Description, Grant, Manifest } from '../schemas/documents.js';
import { StationError } from '../schemas/errors.js';
import { PLUGIN_LIMITS } from '../schemas/limits.js';
import { Invoker } from './invoke/invoker.js';
import { Leases } from './invoke/leases.js';
import { Records } from './invoke/records.js';
import type { Runtimes } from './ports.js';
import { grantProblem, runtimeProblem } from './registry/admission.js';
import { describe, requireCommands } from './registry/describe.js';
import { Registry } from './registry/registry.js';
import { Artifacts } from './store/artifacts.js';
import { Store } from './store/store.js';
import { Allocations } from './workspace/allocations.js';

/** The kernel: what may run, with what authority, and the record of what did. */
export class Station {
  readonly registry: Registry;
  readonly allocations: Allocations;
  readonly records: Records;
  readonly leases: Leases;
  readonly invoker: Invoker;

  constructor(
    readonly store: Store,
    readonly runtimes: Runtimes,
    readonly artifacts = new Artifacts(store),
  ) {
    this.registry = new Registry(store);
    this.allocations = new Allocations(store);
    this.records = new Records(store);
    this.leases = new Leases(this.registry, runtimes);
    this.invoker = new Invoker(this);
  }

  /** The same kernel on an in-memory store. It borrows this one's artifacts and runtimes, and nothing else. */
  disposable(): Station {
    return new Station(Store.inMemory(), this.runtimes, this.artifacts);
  }

  /** Clears up after an owner that died. */
  recover(): void {
    this.records.interruptAll();
    this.allocations.removeScratch();
  }

  /** K1. Gives the artifact's description, or throws the reason why it may not become a generation. */
  async admit(manifest: Manifest, grant: Grant, signal: AbortSignal): Promise<Description> {
    const found = runtimeProblem(manifest) ?? grantProblem(manifest, grant);
    if (found) throw StationError.from(found);
    const description = await this.describe(manifest, grant, signal);
    requireCommands(description, manifest.commands);
    return description;
  }

  describe(manifest: Manifest, grant: Grant, signal: AbortSignal): Promise<Description> {
    const artifact = this.artifacts.get(manifest.sha256);
    const limits = { ...PLUGIN_LIMITS, ...grant.limits };
    return describe(this.runtimes, manifest.runtime, { artifact, limits, lane: 'probe', signal });
  }
}
