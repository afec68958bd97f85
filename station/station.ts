import { realmOf } from '../schemas/callers.js';
import type { Description, Grant, Manifest } from '../schemas/documents.js';
import { StationError } from '../schemas/errors.js';
import { LIMITS, limitsFor } from '../schemas/limits.js';
import { isRemote } from '../schemas/remote.js';
import { Turns } from '../schemas/semaphore.js';
import { descriptionOf, isServer, serverProblem } from '../schemas/server.js';
import { Approvals } from './environment/approvals.js';
import { Environments } from './environment/environments.js';
import { Rates } from './environment/rates.js';
import { Credentials } from './invoke/credentials.js';
import { Invoker, type InvokeRequest } from './invoke/invoker.js';
import { blamingOutage } from './invoke/outage.js';
import { Leases } from './invoke/leases.js';
import { type Invocation, Records } from './invoke/records.js';
import { RemoteChecks } from './invoke/remote-checks.js';
import type { Binding } from './invoke/server-call.js';
import { ServerPool } from './invoke/server-pool.js';
import { keeperIn, type LogKeeper } from './invoke/server-logs.js';
import { ServerNetwork } from './invoke/server-network.js';
import { asLocalServer } from './invoke/server-start.js';
import { unmetNeed } from './needs.js';
import type { Ports } from './ports/ports.js';
import type { Lane, Runtimes } from './ports/runtime.js';
import type { Services } from './ports/services.js';
import { grantProblem, runtimeProblem } from './registry/admission.js';
import { requirePinned } from './invoke/server-pins.js';
import { listServer } from './invoke/describe-server.js';
import { describe, requireCommands } from './registry/describe.js';
import { Registry } from './registry/registry.js';
import { Runs } from './run/runs.js';
import { Samples } from './samples/samples.js';
import { Artifacts } from './store/artifacts.js';
import type { Store } from './store/store.js';
import { confirmingTimeouts } from './timeouts.js';
import { Allocations } from './workspace/allocations.js';
import { KeptCopies } from './workspace/kept-copies.js';
import { finishInterrupted } from './workspace/live-changes.js';
import { LiveHistory } from './workspace/live-history.js';
import { Materializations } from './workspace/materializations.js';
import { SecretFiles } from './workspace/secret-files.js';
import { ServerStates } from './workspace/server-states.js';
import type { Workspace } from './workspace/workspace.js';
import { Workspaces } from './workspace/workspaces.js';

/** The kernel: what may run, with what authority, and the record of what did. */
export class Station {
  readonly registry: Registry;
  readonly allocations: Allocations;
  readonly materializations: Materializations;
  readonly keptCopies: KeptCopies;
  readonly liveHistory: LiveHistory;
  readonly secretFiles: SecretFiles;
  readonly workspaces: Workspaces;
  /** Keyed by whatever one piece of work may use at a time: an allocation, a directory or a server's process. */
  readonly turns = new Turns();
  readonly records: Records;
  readonly samples: Samples;
  readonly runtimes: Runtimes;
  readonly services: Services;
  readonly serverPool: ServerPool;
  readonly serverStates: ServerStates;
  readonly credentials: Credentials;
  readonly remoteChecks: RemoteChecks;
  readonly leases: Leases;
  readonly invoker: Invoker;
  readonly environments: Environments;
  readonly runs: Runs;
  readonly approvals = new Approvals();
  readonly rates = new Rates();
  /** K1. The digests of the servers that could not list their tools for want of a network, which only a disposable station lacks. */
  readonly describedFromPins = new Set<string>();
  /** Settles when what a dead owner left has been dealt with. */
  recovered: Promise<unknown> = Promise.resolve();

  constructor(
    readonly store: Store,
    readonly ports: Ports,
    readonly artifacts = new Artifacts(store),
    /** The lane in which callers' calls run. */
    readonly lane: Lane = 'live',
  ) {
    this.registry = new Registry(store);
    this.allocations = new Allocations(store);
    this.materializations = new Materializations(store, this.allocations, ports.directories, this.turns);
    this.keptCopies = new KeptCopies(ports.directories, this.turns);
    this.liveHistory = new LiveHistory(store);
    this.secretFiles = new SecretFiles(store);
    this.workspaces = new Workspaces(this);
    this.runtimes = ports.runtimes;
    this.services = ports.services;
    this.records = new Records(store);
    this.samples = new Samples(store);
    this.serverPool = new ServerPool(this);
    this.serverStates = new ServerStates(store, this.allocations, this.turns);
    this.credentials = new Credentials(this.registry, ports, () =>
      [...this.environments.all().values()].flatMap(({ identity }) => (identity ? realmOf(identity) : [])),
    );
    this.remoteChecks = new RemoteChecks(this);
    this.leases = new Leases(this.registry, ports, this.serverPool);
    this.invoker = new Invoker(this);
    this.environments = new Environments(this);
    this.runs = new Runs(this);
  }

  /** Clears up after an owner that died. */
  recover(): void {
    this.records.interruptAll();
    this.runs.recover();
    this.allocations.removeScratch();
    const { liveFolders } = this.ports;
    this.recovered = Promise.all([
      this.materializations.recoverAll(),
      liveFolders && finishInterrupted(this.liveHistory, liveFolders),
    ]);
  }

  /** K1. Gives the artifact's description, or throws the reason why it may not become a generation. */
  async admit(manifest: Manifest, grant: Grant, signal: AbortSignal): Promise<Description> {
    const found =
      runtimeProblem(manifest) ??
      serverProblem(manifest, grant) ??
      grantProblem(manifest, grant) ??
      (await unmetNeed(grant, this.ports));
    if (found) throw StationError.from(found);
    const description = await this.describe(manifest, grant, signal);
    requireCommands(description, manifest.commands);
    return description;
  }

  async describe(manifest: Manifest, grant: Grant, signal: AbortSignal): Promise<Description> {
    const artifact = this.artifacts.get(manifest.sha256);
    const limits = limitsFor(manifest.runtime, grant.limits);
    if (!isServer(manifest))
      return confirmingTimeouts(() =>
        describe(this.runtimes, manifest.runtime, { artifact, limits, lane: 'probe', signal }),
      );
    if (isRemote(manifest)) {
      if (this.ports.remotes) await this.remoteChecks.admit(this.ports.remotes, manifest, grant, signal);
      else this.describedFromPins.add(manifest.sha256);
      return descriptionOf(manifest);
    }
    const trial = {
      manifest: asLocalServer(manifest),
      grant,
      artifact,
      signal,
      keepLog: this.logKeeper(manifest.id),
      network: new ServerNetwork(),
      offline_wait_ms: LIMITS.server_offline_ms,
    };
    try {
      await confirmingTimeouts(() => listServer(this.ports, trial, (listing) => requirePinned(listing, manifest)));
    } catch (error) {
      if (signal.aborted || !trial.network.failedWith('service_unavailable')) throw error;
      this.describedFromPins.add(manifest.sha256);
    }
    return descriptionOf(manifest);
  }

  logKeeper(plugin: string): LogKeeper {
    return keeperIn(this.store, plugin);
  }

  /** Makes a test call, such as a smoke test or a health probe, in an empty allocation that is gone afterwards. */
  async probe(binding: Binding, request: Omit<InvokeRequest, 'allocation'>): Promise<Invocation> {
    const call = ({ name }: Workspace): Promise<Invocation> =>
      this.invoker.start(binding, { ...request, allocation: name }, 'probe').ended;
    const ended = await confirmingTimeouts(
      () => this.allocations.withScratch([], call),
      ({ error }) => error,
    );
    return { ...ended, error: ended.error && blamingOutage(ended.error, this.records.get(ended.id)?.effects ?? []) };
  }
}
