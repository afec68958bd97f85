// K2. An invocation is bound to generation, digest, policy revision, workspace, config commit and caller.
import { randomUUID } from 'node:crypto';
import { givesCommand, type Grant } from '../../schemas/documents.js';
import { type Problem, StationError } from '../../schemas/errors.js';
import { parseExact, stringifyExact } from '../../schemas/exact-json.js';
import { type Json, nestsDeeper } from '../../schemas/json.js';
import { isProcess, LIMITS, limitsFor } from '../../schemas/limits.js';
import { isReadOnly, isServer } from '../../schemas/server.js';
import { Shares } from '../../schemas/shares.js';
import { type CallEnd, execute } from '../execute.js';
import type { Directory } from '../ports/folders.js';
import type { ClientChannel } from '../ports/mcp.js';
import type { Lane } from '../ports/runtime.js';
import { label } from '../registry/admission.js';
import type { Serving } from '../registry/registry.js';
import { revokedProblem } from '../registry/revocations.js';
import type { Station } from '../station.js';
import type { WorkspaceRequest } from '../workspace/workspaces.js';
import { authorityOf } from './authority.js';
import { Broker } from './broker.js';
import type { CallLinks, Invocation } from './records.js';
import { type Binding, callServer, type ServerInvocation } from './server-call.js';
import { serverFacts } from './server-start.js';

export interface InvokeRequest
  extends WorkspaceRequest, Omit<CallLinks, 'environment'>, Pick<ServerInvocation, 'state' | 'replay'> {
  /** Default: a new one. */
  id?: string;
  command: string;
  input: Json;
  caller: string;
  /** Aborting it cancels the call. */
  signal?: AbortSignal;
  /** Where an MCP server's notifications and requests go. */
  client?: ClientChannel;
  /** Set if the input may hold that of a plugin whose grant keeps no data, or its output. */
  keep_data?: false;
  /** For a live call: it may refuse the call by throwing. It is asked after any wait, as the call starts. */
  requireAllowed?(): void;
  /** Says what is wrong with an output, if anything. The call then fails with that. */
  outputProblem?(output: Json): Problem | undefined;
}

/** A call that is recorded and under way. `ended` rejects only if its end could not be recorded. */
export interface Started {
  invocation: Invocation;
  ended: Promise<Invocation>;
}

type InvokerDeps = Omit<Station, 'invoker' | 'environments' | 'runs' | 'approvals'>;

function inputText(input: Json): string {
  if (nestsDeeper(input, LIMITS.nesting_depth)) {
    throw new StationError('input_invalid', `the input nests more than ${LIMITS.nesting_depth} levels deep`);
  }
  const text = stringifyExact(input);
  if (Buffer.byteLength(text) <= LIMITS.input_bytes) return text;
  throw new StationError('input_invalid', `the input is larger than ${LIMITS.input_bytes} bytes`);
}

function newInvocation(
  { manifest, generation, policy_revision, commit }: Binding,
  { command, caller }: InvokeRequest,
  { id, allocation }: Pick<Invocation, 'id' | 'allocation'>,
): Invocation {
  const code = { plugin: manifest.id, generation, sha256: manifest.sha256, policy_revision };
  const times = { started_at: new Date().toISOString(), ended_at: null };
  const unfinished = { fuel: null, error: null, output: null };
  return { id, state: 'running', command, ...code, allocation, commit, caller, ...times, ...unfinished };
}

function linksOf({ environment, parent, gating }: InvokeRequest): CallLinks {
  return { environment: environment?.id, parent, gating };
}

export class Invoker {
  /** Hears of each live call whose start or end could not be recorded. */
  onUnrecorded: ((call: Pick<InvokeRequest, 'command' | 'caller'>, error: unknown) => void) | undefined;
  readonly #live = new Shares();
  #lastLiveAt = -Infinity;

  constructor(private readonly deps: InvokerDeps) {}

  /** Live calls that run or wait their turn. */
  get live(): number {
    return this.#live.total;
  }

  /** Whether a live call has come in just now. */
  get isBusy(): boolean {
    return performance.now() - this.#lastLiveAt < LIMITS.busy_ms;
  }

  /** A live call. It goes to whatever serves its command, or to the generation that it is `pinned` to, once any cold replacement is over. */
  async begin(request: InvokeRequest, pinned?: Serving): Promise<Started> {
    this.#lastLiveAt = performance.now();
    const capacity = LIMITS.lane_capacity.live + LIMITS.queued_calls;
    const release = this.#live.take(request.caller, capacity);
    if (!release) throw new StationError('queue_full', `${this.live} calls are already running or queued`);
    try {
      let binding = this.#route(request.command, pinned);
      while (this.deps.leases.pause(binding.manifest.id)) {
        await this.deps.leases.resumed(binding.manifest.id, request.signal);
        binding = this.#route(request.command, pinned);
      }
      request.requireAllowed?.();
      const { invocation, ended } = this.start(binding, request, this.deps.lane);
      ended.catch((error: unknown) => this.onUnrecorded?.(request, error));
      return { invocation, ended: ended.finally(release) };
    } catch (error) {
      release();
      if (!(error instanceof StationError)) this.onUnrecorded?.(request, error);
      throw error;
    }
  }

  /** Records a tool call that ended before its tool ran. */
  recordUnrun(
    binding: Binding,
    request: InvokeRequest & { id: string },
    state: Invocation['state'],
    end: Omit<CallEnd, 'fuel'>,
  ): void {
    const { records, registry, store } = this.deps;
    const invocation = newInvocation(binding, request, request);
    const keeps = (): boolean => request.keep_data ?? registry.keepsData(binding.manifest.id);
    const input = stringifyExact(nestsDeeper(request.input, LIMITS.nesting_depth) ? null : request.input);
    const text = Buffer.byteLength(input) > LIMITS.input_bytes ? 'null' : input;
    store.transaction(() => records.begin(invocation, linksOf(request), text, keeps).end({ ...end, fuel: 0 }, state));
  }

  /** What a call of `command` runs on, if callers may use it now. */
  #route(command: string, pinned: Serving | undefined): Serving {
    const { registry, leases } = this.deps;
    const plugin = pinned?.manifest.id ?? registry.owner(command);
    const serving = pinned ? registry.latestOf(pinned) : registry.serving(plugin ?? '');
    if (plugin === undefined || !serving) {
      const near = registry.commandsNear(command);
      const details = near.length > 0 ? { hint: `commands that serve include ${near.join(', ')}` } : {};
      throw new StationError('command_unknown', `no plugin serves the command ${command}`, details);
    }
    const revocation = registry.revocations.of(plugin);
    if (revocation) throw StationError.from(revokedProblem(plugin, revocation));
    if (serving.grant.disabled) throw new StationError('plugin_revoked', `the grant of ${plugin} is disabled or gone`);
    if (!givesCommand(serving.grant, command))
      throw new StationError('command_not_granted', `the grant of ${plugin} does not list ${command}`);
    if (pinned && pinned.generation !== serving.generation && !leases.wasDrained(pinned)) return pinned;
    if (serving.manifest.commands.includes(command)) return serving;
    throw new StationError('command_unknown', `${label(serving.manifest)} has no command ${command}`);
  }

  /** Records a call on `binding`, and sets it going. */
  start(binding: Binding, request: InvokeRequest, lane: Lane): Started {
    const { registry, artifacts, workspaces, records, leases, runtimes, services } = this.deps;
    const { manifest, grant, policy_revision } = binding;
    const { command, caller, signal, id = randomUUID() } = request;
    const input = inputText(request.input);
    const tool = isServer(manifest) ? serverFacts(manifest).commands.get(command)?.tool : undefined;
    const files = workspaces.open(request, id);
    const allocation = files.workspace.name;
    const invocation = newInvocation(binding, request, { id, allocation });
    const current = (): Grant => (policy_revision === null ? grant : (registry.currentGrant(manifest.id) ?? grant));
    const keepsData = (): boolean => (request.keep_data ?? current().keep_data) !== false;
    const record = records.begin(invocation, linksOf(request), input, keepsData);
    const sampling =
      lane === 'live' ? this.deps.samples.begin(binding, request, input, files.workspace, keepsData) : undefined;

    const limits = limitsFor(manifest.runtime, grant.limits);
    const authority = authorityOf(manifest, grant, current, services, command);
    const read_only = isReadOnly(tool);
    const broker = new Broker(
      authority,
      limits,
      { ...files, invocation: id, caller, read_only, notes_misses: request.replay !== undefined },
      record,
      sampling?.draft,
    );
    const artifact = artifacts.get(manifest.sha256);
    const call = {
      artifact,
      entry: { kind: 'invoke', command, input } as const,
      limits,
      lane,
      caller,
      signal: broker.signal,
      perform: broker.perform,
    };
    const run = (directory?: Directory): Promise<CallEnd> =>
      execute(
        runtimes,
        manifest.runtime,
        { ...call, directory, has_services: grant.services.length > 0 },
        parseExact,
      ).finally(() => broker.stopServices());
    const work = (): Promise<CallEnd> => {
      if (isServer(manifest)) {
        const bound = { ...request, ...files, binding, artifact, limits, lane, authority, broker };
        return callServer(this.deps, bound).then((answer) => ({ ...answer, fuel: 0 }));
      }
      return isProcess(manifest.runtime) ? broker.inDirectory(broker.signal, run) : run();
    };
    const whileEnabled = (): Promise<CallEnd> => broker.whileChecking(() => authority.require(), work);
    const ended = broker.during(signal, whileEnabled).then((ending) => {
      const error = ending.error ?? request.outputProblem?.(ending.output) ?? null;
      const recorded = this.deps.records.end(record, { ...ending, error });
      sampling?.end(recorded);
      return recorded;
    });
    leases.hold({
      invocation: invocation.id,
      manifest,
      allocation,
      ended: ended.catch(() => {}),
      end: (reason) => broker.end(reason),
      recheck: () => broker.recheck(),
    });
    return { invocation, ended };
  }
}
