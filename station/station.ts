import type { Description, Grant, Manifest } from '../schemas/documents.js';
import { StationError } from '../schemas/errors.js';
import { limitsFor } from '../schemas/limits.js';
import { descriptionOf, serverProblem } from '../schemas/server.js';
import { Approvals } from './environment/approvals.js';
import { Environments } from './environment/environments.js';
import { serviceProblem } from './invoke/authority.js';
import { type Binding, Invoker, type InvokeRequest } from './invoke/invoker.js';
import { Leases } from './invoke/leases.js';
import { type Invocation, Records } from './invoke/records.js';
import { ServerProcesses } from './invoke/server-processes.js';
import { asServer, placeholderSecret, secretsOf } from './invoke/server-call.js';
import type { Lane, Ports, Runtimes, Services } from './ports.js';
import { grantProblem, runtimeProblem } from './registry/admission.js';
import { describe, requireCommands, requireTools, toolsOf } from './registry/describe.js';
import { Registry } from './registry/registry.js';
import { Runs } from './run/runs.js';
import { Artifacts } from './store/artifacts.js';
import type { Store } from './store/store.js';
import { confirmingTimeouts } from './timeouts.js';
import { Allocations } from './workspace/allocations.js';
import { Materializations } from './workspace/materializations.js';
import type { Workspace } from './workspace/workspace.js';

/** The kernel: what may run, with what authority, and the record of what did. */
export class Station {
  readonly registry: Registry;
  readonly allocations: Allocations;
  readonly materializations: Materializations;
  readonly records: Records;
  readonly runtimes: Runtimes;
  readonly services: Services;
  readonly serverProcesses: ServerProcesses;
  readonly leases: Leases;
  readonly invoker: Invoker;
  readonly environments: Environments;
  readonly runs: Runs;
  readonly approvals = new Approvals();

  constructor(
    readonly store: Store,
    readonly ports: Ports,
    readonly artifacts = new Artifacts(store),
    /** The lane in which callers' calls run. */
    readonly lane: Lane = 'live',
  ) {
    this.registry = new Registry(store);
    this.allocations = new Allocations(store);
    this.materializations = new Materializations(store, this.allocations, ports.directories);
    this.runtimes = ports.runtimes;
    this.services = ports.services;
    this.records = new Records(store);
    this.serverProcesses = new ServerProcesses(this);
    this.leases = new Leases(this.registry, ports, this.serverProcesses);
    this.invoker = new Invoker(this);
    this.environments = new Environments(this);
    this.runs = new Runs(this);
  }

  /** Clears up after an owner that died. */
  recover(): void {
    this.records.interruptAll();
    this.runs.recover();
    this.allocations.removeScratch();
    this.materializations.recoverAll();
  }

  /** K1. Gives the artifact's description, or throws the reason why it may not become a generation. */
  async admit(manifest: Manifest, grant: Grant, signal: AbortSignal): Promise<Description> {
    const found =
      runtimeProblem(manifest) ??
      serverProblem(manifest, grant) ??
      grantProblem(manifest, grant) ??
      (await serviceProblem(grant, this.services));
    if (found) throw StationError.from(found);
    await secretsOf(grant.secrets, this.ports.readSecret);
    const description = await this.describe(manifest, grant, signal);
    requireCommands(description, manifest.commands);
    return description;
  }

  async describe(manifest: Manifest, grant: Grant, signal: AbortSignal): Promise<Description> {
    const artifact = this.artifacts.get(manifest.sha256);
    const limits = limitsFor(manifest.runtime, grant.limits);
    if (manifest.runtime !== 'mcp-stdio')
      return confirmingTimeouts(() =>
        describe(this.runtimes, manifest.runtime, { artifact, limits, lane: 'probe', signal }),
      );
    const { id, run, tools } = asServer(manifest);
    const secrets = await secretsOf(grant.secrets, placeholderSecret);
    requireTools(
      await confirmingTimeouts(() => toolsOf(this.ports, { artifact, run, secrets, limits }, signal)),
      tools,
    );
    return descriptionOf(id, tools);
  }

  /** Makes a test call, such as a smoke test or a health probe, in an empty allocation that is gone afterwards. */
  probe(binding: Binding, request: Omit<InvokeRequest, 'allocation'>): Promise<Invocation> {
    const call = ({ name }: Workspace): Promise<Invocation> =>
      this.invoker.start(binding, { ...request, allocation: name }, 'probe').ended;
    return confirmingTimeouts(
      () => this.allocations.withScratch([], call),
      ({ error }) => error,
    );
  }
}
