// The library entry: open a station, and call its plugins.
import type { Status } from '../reconciler/report/status.js';
import type { PassReport } from '../reconciler/reconciler.js';
import { StationError } from '../schemas/errors.js';
import type { Json } from '../schemas/json.js';
import type { Invocation } from '../station/invoke/records.js';
import { Session } from './control/session.js';
import { homeAt } from './home.js';
import { statusOf } from './status.js';

export { StationError };
export type { Code, Problem } from '../schemas/errors.js';
export type { PluginStatus } from '../reconciler/report/status.js';
export type { Invocation, Json, PassReport, Status };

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

export interface StationHandle {
  /** Gives the record of the call, however it ended. It rejects only if the call did not start. */
  invoke(command: string, input?: Json, options?: CallOptions): Promise<Invocation>;
  /** Gives the output, and rejects with a StationError if there is none. Nothing checks that it is an `Output`. */
  call<Output = Json>(command: string, input?: Json, options?: CallOptions): Promise<Output>;
  reconcile(): Promise<PassReport>;
  status(): Status;
  /** Lets running calls finish, then frees the home if this process owned it. */
  close(): Promise<void>;
}

/** Uses the daemon if one runs. Otherwise this process owns the home from its first call until `close`. */
export function openStation({ home: directory, caller = 'anonymous' }: OpenOptions = {}): StationHandle {
  const home = homeAt(directory);
  const session = new Session(home);
  const progress = (): void => {};

  const invoke: StationHandle['invoke'] = (
    command,
    input = {},
    { allocation = 'default', signal = new AbortController().signal } = {},
  ) => session.ask('invoke', { command, input, allocation, caller: `library:${caller}` }, { signal, progress });

  return {
    invoke,
    async call<Output>(command: string, input?: Json, options?: CallOptions): Promise<Output> {
      const { output, error } = await invoke(command, input, options);
      if (error) throw StationError.from(error);
      return output as Output;
    },
    reconcile: () => session.ask('reconcile', {}, { signal: new AbortController().signal, progress }),
    status: () => statusOf(home),
    close: () => session.close(),
  };
}
