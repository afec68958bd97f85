// The context of an operation: who requested it, how to cancel it, and where its progress events go.
import type { GateEvent } from '../../reconciler/gate/context.js';
import type { Problem } from '../../schemas/errors.js';
import { stringifyExact } from '../../schemas/exact-json.js';
import type { Json } from '../../schemas/json.js';
import type { RunEvent } from '../../schemas/run.js';
import type { ClientRequest } from '../../station/ports/mcp.js';

export interface Asker {
  via: 'cli' | 'library' | 'mcp' | 'token' | 'user';
  /** The machine's user, the library's caller, the token, or the identity provider's user. */
  name: string;
}

export type OperationEvent =
  | GateEvent
  | { type: 'waiting_for_home' }
  | { type: 'approval_needed'; id: string; gate: string }
  | { type: 'server_notification'; plugin: string; method: string; params: Record<string, Json> }
  /** The operation `client_answer` answers it. */
  | ({ type: 'client_request'; id: string } & ClientRequest)
  | { type: 'commit_status_failed'; problem: Problem }
  | { type: 'run'; run: string; event: RunEvent };

export type Emit = (event: OperationEvent) => void;

export interface OperationContext {
  asker: Asker;
  /** Cancels the operation. */
  signal: AbortSignal;
  emit: Emit;
}

/** By default the operation is never cancelled, and its events are dropped. */
export function contextOf(asker: Asker, { signal, emit }: Partial<OperationContext> = {}): OperationContext {
  return { asker, signal: signal ?? new AbortController().signal, emit: emit ?? (() => {}) };
}

/** The name under which calls and runs are recorded. */
export function callerOf({ asker }: Pick<OperationContext, 'asker'>): string {
  return `${asker.via}:${asker.name}`;
}

/** The name under which operator actions are recorded. A user of the identity provider cannot pass for one of the machine. */
export function operatorOf({ asker }: Pick<OperationContext, 'asker'>): string {
  return asker.via === 'user' ? callerOf({ asker }) : asker.name;
}

function notificationText(method: string, { level, data, progress, total, message }: Record<string, Json>): string {
  const shown = (value: Json | undefined): string => (typeof value === 'string' ? value : stringifyExact(value ?? ''));
  if (method === 'notifications/message') return `${shown(level)}: ${shown(data)}`;
  if (method !== 'notifications/progress') return method;
  return [shown(progress), total !== undefined && `of ${shown(total)}`, message && shown(message)]
    .filter(Boolean)
    .join(' ');
}

export function eventText(event: OperationEvent): string {
  switch (event.type) {
    case 'verifying':
      return `verifying ${event.plugin} ${event.version}: ${event.verifier}`;
    case 'probation':
      return `${event.plugin} serves, on probation`;
    case 'waiting_for_home':
      return 'waiting for the owner of the home to finish';
    case 'approval_needed':
      return `${event.gate} makes this call wait for an operator: station approve ${event.id}`;
    case 'server_notification':
      return `${event.plugin}: ${notificationText(event.method, event.params)}`;
    case 'client_request':
      return `the server asks the client for ${event.method}`;
    case 'commit_status_failed':
      return `warning[${event.problem.code}]: the commit status was not set, and the next pass tries again: ${event.problem.message}`;
    case 'run':
      return `run ${event.run}: ${event.event.type}`;
  }
}
