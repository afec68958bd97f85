// The composition root: connects a locked home to the adapters.
import { EventEmitter } from 'node:events';
import type { OperatorAction } from '../../reconciler/ledger/decision.js';
import { Ledger } from '../../reconciler/ledger/ledger.js';
import { OperatorActions } from '../../reconciler/operator-actions.js';
import type { PassReport, Reconciler } from '../../reconciler/reconciler.js';
import { type Problem, problemOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { Mutex } from '../../schemas/semaphore.js';
import type { Invocation } from '../../station/invoke/records.js';
import type { LiveFolders } from '../../station/ports/folders.js';
import { Station } from '../../station/station.js';
import { builderService } from '../builder/service.js';
import { type Following, type Home, requireFollowing } from '../home/home.js';
import { Reserve } from '../home/reserve.js';
import { openPorts, type OpenPorts } from '../ports.js';
import { Changes } from './changes.js';
import { ClientRequests } from './client-requests.js';
import { CommitStatusReporter } from './commit-status.js';
import type { Asker } from './context.js';
import { type CallRole, Faults, showsHealth } from './faults.js';
import { liveFoldersOf } from './live-folders.js';
import type { HomeLock } from './lock.js';
import type { EndedToolCall } from './operations/calls.js';
import { Passes } from './passes.js';
import { Tokens } from './tokens.js';
import type { Tracing } from './tracing.js';

interface Events {
  pass: [report: PassReport, duration_ms: number];
  /** A live call has ended. If a client's tool call made it, `tool_call` follows. */
  invocation: [Invocation, role?: CallRole];
  tool_call: [EndedToolCall];
  /** An operator action, a health check or a remote server changed the station outside a pass, so a new report may be due. */
  state_changed: [];
  action: [OperatorAction];
  /** A generation has started its probation, perhaps long before its pass ends. */
  probation: [plugin: string];
  /** Background work failed, and there is no caller to throw to. */
  fault: [error: unknown];
  /** The station has become unable to serve calls, or able again. */
  readiness: [fault: Problem | undefined];
  /** A live call has failed because it could not be recorded. */
  unrecorded: [call: { command: string; caller: string }, error: Problem];
}

export class Owner {
  readonly events = new EventEmitter<Events>();
  readonly passes = new Passes(() => this.reconciler(), {
    passed: (...args) => this.events.emit('pass', ...args),
    emit: (event) => event.type === 'probation' && this.events.emit('probation', event.plugin),
  });
  readonly clientRequests = new ClientRequests();
  readonly following: Following;
  readonly liveFolders: LiveFolders;
  readonly station: Station;
  readonly ledger: Ledger;
  readonly commitStatus: CommitStatusReporter;
  readonly actions: OperatorActions;
  readonly tokens: Tokens;
  readonly changes: Changes;
  readonly reserve: Reserve;
  readonly faults: Faults;
  /** One collection of garbage runs at a time. */
  readonly collecting = new Mutex();
  /** In a daemon: makes a one-time link to the web page. */
  uiLink: ((asker: Asker) => Promise<{ url: string; expires_at: string }>) | undefined;
  readonly #disconnect = new AbortController();
  /** It ends all work with the git host. */
  readonly disconnected = this.#disconnect.signal;
  readonly #ports: OpenPorts;
  #tracing: Tracing | undefined;
  #reconciler: Promise<Reconciler> | undefined;

  constructor(
    readonly home: Home,
    private readonly lock: HomeLock,
    daemon = false,
  ) {
    this.following = requireFollowing(home, lock.store);
    this.reserve = new Reserve(home.reserve);
    this.faults = new Faults(home, lock.store, this.reserve, (fault) => this.events.emit('readiness', fault));
    this.#ports = openPorts(home.directory, daemon, this.reserve);
    const builder = builderService({
      home,
      following: this.following,
      store: lock.store,
      ports: this.#ports,
      forge: () => this.commitStatus.forge(),
    });
    this.liveFolders = liveFoldersOf(home, this.following);
    const services = { ...this.#ports.services, builder };
    this.station = new Station(lock.store, {
      ...this.#ports,
      services,
      liveFolders: this.liveFolders,
    });
    this.ledger = new Ledger(lock.store);
    this.actions = new OperatorActions(this.station, this.ledger, (action) => this.events.emit('action', action));
    this.tokens = new Tokens(lock.store);
    this.changes = new Changes(lock.store);
    this.commitStatus = new CommitStatusReporter(lock.store, this.following, (error) =>
      this.events.emit('fault', error),
    );
    this.events.on('readiness', (fault) => fault ?? this.station.records.endUnwritten());
    this.events.on('pass', (report) => this.commitStatus.report(report));
    this.events.on('pass', () => this.#ports.servers.tidy((digest) => this.station.registry.servesArtifact(digest)));
    const remotes = [this.following, this.following.status_remote];
    this.station.secretFiles.add([
      ...remotes.flatMap((one) => [one?.token_file, one?.ssh_key]),
      this.commitStatus.tokenFile(),
    ]);
    this.station.remoteChecks.onNews = () => this.events.emit('state_changed');
    this.station.invoker.onUnrecorded = ({ command, caller }, error) =>
      this.events.emit('unrecorded', { command, caller }, problemOf(error));
    this.events.on('invocation', ({ error }, role) => showsHealth(error, role) && this.faults.noteCall(error));
    this.events.on('invocation', ({ error }) => error?.code === 'artifact_damaged' && this.ledger.driftChecked.clear());
    this.events.on('unrecorded', (_call, error) => this.faults.noteCall(error));
    this.station.recover();
    this.faults.check();
  }

  /** Loaded on first use, because a call needs neither git nor YAML. */
  reconciler(): Promise<Reconciler> {
    return (this.#reconciler ??= import('./reconciler.js').then(({ reconcilerOf }) => reconcilerOf(this)));
  }

  /** If an OTLP endpoint is set. The library is loaded only then. */
  async startTracing(): Promise<void> {
    const {
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: own,
      OTEL_EXPORTER_OTLP_ENDPOINT: general,
      OTEL_SDK_DISABLED,
    } = process.env;
    if (!(own || general) || OTEL_SDK_DISABLED === 'true') return;
    const tracing = (this.#tracing = new (await import('./tracing.js')).Tracing(this.following.name));
    this.events.on('tool_call', (call) => tracing.toolCall(call));
    this.events.on('invocation', (invocation, role) => role?.of_client || tracing.invocation(invocation));
    this.events.on('pass', (report, duration_ms) => tracing.pass(report, duration_ms));
  }

  /** Stops the passes for good. The git host has a moment to take the last report, and a silent one is then given up. */
  stopPasses(): void {
    this.passes.stop();
    const reason = new StationError('remote_unreachable', 'the station stopped before the git host had answered');
    setTimeout(() => this.#disconnect.abort(reason), LIMITS.git_shutdown_ms).unref();
  }

  async close(): Promise<void> {
    this.stopPasses();
    await this.collecting.run(() => this.passes.between(() => this.#ports.close()));
    await this.station.recovered;
    await this.commitStatus.settled();
    this.lock.release();
    await this.#tracing?.close();
  }
}
