// The library entry: open a station, and call its plugins.
import type { PassReport } from '../reconciler/reconciler.js';
import type { Status } from '../reconciler/report/status.js';
import { sha256 } from '../schemas/digest.js';
import type { Manifest } from '../schemas/documents.js';
import { StationError } from '../schemas/errors.js';
import { markBigInts, withBigInts } from '../schemas/exact-json.js';
import type { Json } from '../schemas/json.js';
import type { RunEvent } from '../schemas/run.js';
import type { Invocation } from '../station/invoke/records.js';
import type { RunResult } from '../station/run/runs.js';
import { homeAt } from './home/home.js';
import { statusOf } from './home/status.js';
import type { OperationContext } from './owner/context.js';
import { OwnerClient } from './owner/control/client.js';
import type { SentAddition } from './owner/operations/calls.js';

export { StationError };
export type { Code, Problem } from '../schemas/errors.js';
export type { PluginStatus } from '../reconciler/report/status.js';
export type { Invocation, Json, PassReport, RunEvent, RunResult, Status };

export interface OpenOptions {
  /** Default: `$STATION_HOME`, or `~/.local/state/stationmaster`. */
  home?: string;
  /** The name under which calls are recorded, after `library:`. */
  caller?: string;
}

export interface CallOptions {
  /** Default: `default`. */
  allocation?: string;
  /** Aborting it cancels the call. */
  signal?: AbortSignal;
}

export interface RunOptions {
  /** Aborting it cancels the run. */
  signal?: AbortSignal;
  /** Called with each event once it is stored. */
  onEvent?: (event: RunEvent & { run: string }) => void;
}

/** A plugin for one run. Git must hold a grant for its id, and no manifest. */
export interface AddedPlugin {
  /** The keys of a Plugin document, less kind, api_version, artifact and sha256. */
  manifest: Pick<Manifest, 'id' | 'version' | 'runtime' | 'commands'> &
    Partial<Pick<Manifest, 'capabilities' | 'requires' | 'bound'>>;
  bytes: Uint8Array;
  config?: Json;
}

function toSentAddition({ manifest, bytes, config }: AddedPlugin): SentAddition {
  const pinned = { kind: 'Plugin', api_version: 1, ...manifest, artifact: 'library', sha256: sha256(bytes) };
  return { manifest: pinned, bytes: Buffer.from(bytes).toString('base64'), config };
}

function contextFor({ signal, onEvent }: RunOptions): Partial<OperationContext> {
  // The listener runs in a microtask, so that an exception in it cannot reach the run.
  return {
    signal,
    emit: (update) =>
      update.type === 'run' && queueMicrotask(() => onEvent?.(withBigInts({ run: update.run, ...update.event }))),
  };
}

/** It is sent as `JSON.stringify` would write it. A whole number past 2^53 is a BigInt, in inputs and in outputs. */
export type Input = null | boolean | number | bigint | string | object;

export interface StationHandle {
  /** Returns the record of the call, however it ended. It rejects only if the call did not start. */
  invoke(command: string, input?: Input, options?: CallOptions): Promise<Invocation>;
  /** Returns the output, and rejects with a StationError if there is none. Nothing checks that it is an `Output`. */
  call<Output = Json>(command: string, input?: Input, options?: CallOptions): Promise<Output>;
  /** Settles when the run has ended or paused, and rejects if it did not start or the home's owner was lost. */
  run(
    environment: string,
    task: string,
    options?: RunOptions & { allocation?: string; plugins?: AddedPlugin[] },
  ): Promise<RunResult>;
  resume(run: string, options?: RunOptions): Promise<RunResult>;
  reconcile(): Promise<PassReport>;
  status(): Status;
  /** Lets running calls finish, then frees the home if this process owned it. */
  close(): Promise<void>;
}

/** Uses the daemon if one runs. Otherwise this process owns the home from its first call until `close`. */
export function openStation({ home: directory, caller = 'anonymous' }: OpenOptions = {}): StationHandle {
  const home = homeAt(directory);
  const client = new OwnerClient(home, { via: 'library', name: caller });

  const invoke: StationHandle['invoke'] = async (command, input = {}, { allocation = 'default', signal } = {}) =>
    withBigInts(await client.ask('invoke', { command, input: markBigInts(input), allocation }, { signal }));

  return {
    invoke,
    async call<Output>(command: string, input?: Input, options?: CallOptions): Promise<Output> {
      const { output, error } = await invoke(command, input, options);
      if (error) throw StationError.from(error);
      return output as Output;
    },
    run: (environment, task, { allocation = 'default', plugins = [], ...options } = {}) =>
      client.ask('run', { environment, task, allocation, additions: plugins.map(toSentAddition) }, contextFor(options)),
    resume: (id, options = {}) => client.ask('run_resume', { id }, contextFor(options)),
    reconcile: () => client.ask('reconcile', {}),
    status: () => statusOf(home),
    close: () => client.close(),
  };
}
