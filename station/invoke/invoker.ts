// K2. An invocation is bound to generation, digest, policy revision, allocation, config commit and caller.
import { randomUUID } from 'node:crypto';
import type { Capability, Grant, Manifest } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { nestsDeeper, type Json } from '../../schemas/json.js';
import { LIMITS, PLUGIN_LIMITS } from '../../schemas/limits.js';
import type { Lane, Runtimes } from '../ports.js';
import type { Registry, Serving } from '../registry/registry.js';
import type { Artifacts } from '../store/artifacts.js';
import type { Allocations } from '../workspace/allocations.js';
import { Broker } from './broker.js';
import { execute } from './execute.js';
import type { Invocation, Records } from './records.js';

export interface Request {
  command: string;
  input: Json;
  allocation: string;
  caller: string;
  /** Aborting it cancels the call. */
  signal?: AbortSignal;
}

/** What a call runs on. Without a policy revision the grant is only proposed. */
export type Binding = Omit<Serving, 'policy_revision'> & { policy_revision: number | null };

interface Parts {
  registry: Registry;
  artifacts: Artifacts;
  allocations: Allocations;
  records: Records;
  runtimes: Runtimes;
}

function inputText(input: Json): string {
  if (nestsDeeper(input, LIMITS.nesting_depth)) {
    throw new StationError('input_invalid', `the input nests more than ${LIMITS.nesting_depth} levels deep`);
  }
  const text = JSON.stringify(input);
  if (Buffer.byteLength(text) <= LIMITS.input_bytes) return text;
  throw new StationError('input_invalid', `the input is larger than ${LIMITS.input_bytes} bytes`);
}

function requireCapability(manifest: Manifest, grants: (Grant | undefined)[], capability: Capability): void {
  if (!manifest.capabilities.includes(capability)) {
    throw new StationError('capability_denied', `${manifest.id} does not request ${capability}`);
  }
  if (!grants.every((grant) => grant && !grant.disabled && grant.capabilities.includes(capability))) {
    throw new StationError('capability_denied', `the grant of ${manifest.id} does not give ${capability}`);
  }
}

export class Invoker {
  constructor(private readonly parts: Parts) {}

  /** What serves `command` now, if callers may use it. */
  route(command: string): Serving {
    const { registry } = this.parts;
    const plugin = registry.owner(command);
    const serving = plugin === undefined ? undefined : registry.serving(plugin);
    if (!serving) {
      const near = registry.commandsNear(command);
      const details = near.length > 0 ? { hint: `commands that serve include ${near.join(', ')}` } : {};
      throw new StationError('command_unknown', `no plugin serves the command ${command}`, details);
    }
    const { disabled, commands } = serving.grant;
    if (disabled) throw new StationError('plugin_revoked', `the grant of ${plugin} is disabled or gone`);
    if (commands && !commands.includes(command)) {
      throw new StationError('command_not_granted', `the grant of ${plugin} does not list ${command}`);
    }
    return serving;
  }

  /** Throws only if the call could not start or be recorded. Otherwise the record says how it ended. */
  async call(binding: Binding, request: Request, lane: Lane): Promise<Invocation> {
    const { registry, artifacts, allocations, records, runtimes } = this.parts;
    const { manifest, grant, generation, policy_revision, commit } = binding;
    const { command, allocation, caller, signal } = request;
    const input = inputText(request.input);
    const workspace = allocations.open(allocation);
    const record = records.begin(
      {
        id: randomUUID(),
        state: 'running',
        command,
        plugin: manifest.id,
        generation,
        sha256: manifest.sha256,
        policy_revision,
        allocation,
        commit,
        caller,
        started_at: new Date().toISOString(),
        ended_at: null,
        fuel: null,
        error: null,
        output: null,
      },
      input,
    );

    // A call loses what a later grant takes away, and never gains what a later grant adds.
    const grants = (): (Grant | undefined)[] =>
      policy_revision === null ? [grant] : [grant, registry.currentGrant(manifest.id)];
    const limits = { ...PLUGIN_LIMITS, ...grant.limits };
    const require = (capability: Capability): void => requireCapability(manifest, grants(), capability);
    const broker = new Broker({ require, limits, workspace, services: new Map() }, record);
    const ending = await broker.during(signal, () =>
      execute(runtimes, manifest.runtime, {
        artifact: artifacts.get(manifest.sha256),
        entry: { kind: 'invoke', command, input },
        limits,
        lane,
        signal: broker.signal,
        perform: broker.perform,
      }),
    );
    return record.end(ending);
  }
}
