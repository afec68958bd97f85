// Calls of commands and tools, and agent runs.
import type { PinnedTool } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { isManifest } from '../../../schemas/generated/validators.js';
import {
  flag,
  type Guarded,
  json,
  list,
  mapping,
  oneOf,
  optional,
  shape,
  type Shape,
  text,
} from '../../../schemas/guards.js';
import { isServer, SERVER_METHODS, type ServerMethod } from '../../../schemas/server.js';
import { violationText } from '../../../schemas/violation.js';
import { isLive } from '../../../schemas/workspace-policy.js';
import { callTool, type ToolCallContext, type ToolResult, usableTool } from '../../../station/environment/tool-call.js';
import type { Invocation } from '../../../station/invoke/records.js';
import { NO_CLIENT } from '../../../station/invoke/server-channel.js';
import type { ClientChannel } from '../../../station/ports/mcp.js';
import type { Addition, RunListener } from '../../../station/run/runs.js';
import type { ClientAnswer } from '../client-requests.js';
import { callerOf, type OperationContext } from '../context.js';
import type { Owner } from '../owner.js';
import { createPrivate } from './allocations.js';
import { absolutePath, operation } from './define.js';
import { inputOf } from '../../../schemas/tool-input.js';

export interface ToolOutcome extends ToolResult {
  plugin: string;
  output_schema: PinnedTool['output_schema'];
  /** Whether an MCP server gave the output. */
  from_server: boolean;
  notes: { plugin: string; text: string }[];
}

/** What a trace may say of a client's request. */
const isTraceFacts = shape({
  request_id: text,
  transport: oneOf('pipe', 'tcp'),
  protocol_version: optional(text),
  traceparent: optional(text),
  tracestate: optional(text),
});
export type TraceFacts = Guarded<typeof isTraceFacts>;

export interface EndedToolCall extends Pick<ToolResult, 'error'> {
  method: ServerMethod;
  /** As the client knows it. */
  name: string;
  environment: string;
  caller: string;
  started: Date;
  /** Its tool gates, its tool and its hooks. */
  invocations: Invocation[];
  /** If an MCP server was asked: by which invocation, and for what under its own name. */
  server: { invocation: string; name: string } | undefined;
  client: TraceFacts | undefined;
}

/** A manifest as its author writes it, and the artifact in base64. */
const isAddition = shape({ manifest: (value): value is object => mapping(value), bytes: text, config: optional(json) });
export type SentAddition = Guarded<typeof isAddition>;

function additionOf({ manifest, bytes, config }: SentAddition): Addition {
  if (!isManifest(manifest))
    throw new StationError(
      'value_invalid',
      `the manifest of an added plugin is not valid: ${violationText(isManifest)}`,
    );
  return { manifest, bytes: Buffer.from(bytes, 'base64'), config };
}

function listenerOf({ events }: Owner, { signal, emit }: OperationContext): RunListener {
  return {
    signal,
    onEvent: (event, run) => emit({ type: 'run', run, event }),
    onInvocation: (invocation, isTool) => events.emit('invocation', invocation, { is_part: !isTool }),
  };
}

function notifierOf({ emit }: OperationContext, plugin: string): ClientChannel['notify'] {
  return (method, params) => emit({ type: 'server_notification', plugin, method, params });
}

const TOOL_CALL = {
  environment: text,
  allocation: text,
  /** Set if the allocation is a connection's private one. It is made when a call needs it. */
  is_private: optional(flag),
  folder: optional(absolutePath),
  /** Set if the call must work in the allocation even if the environment is live. */
  in_copy: optional(flag),
  method: oneOf(...SERVER_METHODS),
  tool: text,
  input: mapping,
  log_level: optional(text),
  features: list(oneOf('sampling', 'elicitation')),
  subscriptions: list(shape({ plugin: text, uri: text })),
  trace: optional(isTraceFacts),
};

const CALL_OVER = new StationError('cancelled', 'the call has ended');

async function toolsCall(
  owner: Owner,
  request: Shape<typeof TOOL_CALL>,
  context: OperationContext,
): Promise<ToolOutcome> {
  const { station, events, clientRequests } = owner;
  const { environment, allocation, folder, method, tool, input, log_level, features, subscriptions } = request;
  // The environment may have stopped being live, or an operator may have removed the allocation.
  const inFolder = folder !== undefined && !request.in_copy && isLive(station.environments.require(environment));
  if (request.is_private && !inFolder && !station.allocations.lasts(allocation))
    await createPrivate(owner, allocation, { from: folder, environment }, context);
  const over = new AbortController();
  const [started, invocations] = [new Date(), [] as Invocation[]];
  const callContext: ToolCallContext = {
    station,
    live: await station.environments.current(environment),
    allocation,
    folder: request.in_copy ? undefined : folder,
    caller: callerOf(context),
    signal: context.signal,
    refresh: () => station.environments.current(environment),
    onWait: ({ id, gate }) => context.emit({ type: 'approval_needed', id, gate }),
    onInvocation(invocation, isTool) {
      invocations.push(invocation);
      events.emit('invocation', invocation, { of_client: true, is_part: !isTool });
    },
    clientFor(plugin) {
      const own = subscriptions.flatMap((one) => (one.plugin === plugin ? one.uri : []));
      // R4. A subscription is renewed without a call, and must not outlast the command that made it.
      const maySubscribe = (): boolean =>
        station.environments
          .listed(callContext.live, 'resources/subscribe')
          .some(({ member }) => member.manifest.id === plugin);
      const notify = notifierOf(context, plugin);
      return {
        log_level,
        features,
        subscriptions: own.length > 0 && maySubscribe() ? own : [],
        notify: (name, params) => {
          if (name !== 'notifications/resources/updated' || maySubscribe()) notify(name, params);
        },
        request: (asked) => clientRequests.ask(context.emit, over.signal, asked),
      };
    },
  };
  const found = usableTool(callContext, tool, method);
  const { manifest } = found.member;
  const { hooks, ...result } = await callTool(callContext, tool, inputOf(input, found.input_schema), method).finally(
    // Without a reason of its own, each abort would make a stack trace.
    () => over.abort(CALL_OVER),
  );
  const { invocation, error } = result;
  const server =
    invocation !== null && isServer(manifest)
      ? { invocation, name: (found.tool ?? found.prompt)?.name ?? '' }
      : undefined;
  events.emit('tool_call', {
    method,
    name: found.wire_name,
    environment,
    caller: callContext.caller,
    started,
    error,
    invocations,
    server,
    client: request.trace,
  });
  return {
    ...result,
    plugin: manifest.id,
    output_schema: found.tool?.output_schema,
    from_server: server !== undefined,
    notes: hooks.flatMap((hook) =>
      'reaction' in hook ? hook.reaction.notes.map((note) => ({ plugin: hook.plugin, text: note })) : [],
    ),
  };
}

export const CALL_OPERATIONS = {
  /** With `detach` it answers as soon as the call is recorded. */
  invoke: operation(
    { command: text, input: json, allocation: text, detach: optional(flag) },
    async ({ station, events }, { detach, ...request }, context) => {
      const caller = callerOf(context);
      const client = { ...NO_CLIENT, notify: notifierOf(context, station.registry.owner(request.command) ?? '') };
      const { invocation, ended } = await station.invoker.begin({ ...request, caller, signal: context.signal, client });
      ended.then(
        (over) => events.emit('invocation', over),
        (error: unknown) => events.emit('fault', error),
      );
      return detach ? invocation : ended;
    },
  ),

  /** With another `method` than tools/call, `tool` names an MCP server's prompt, or one of its commands for resources. */
  tools_call: operation(TOOL_CALL, toolsCall),
  client_answer: operation(
    { id: text, answer: (value): value is ClientAnswer => text(value) || mapping(value) },
    ({ clientRequests }, { id, answer }) => clientRequests.answer(id, answer),
  ),

  run: operation(
    { environment: text, task: text, allocation: text, additions: list(isAddition) },
    (owner, { additions, ...request }, context) =>
      owner.station.runs.start(
        { ...request, caller: callerOf(context), additions: additions.map(additionOf) },
        listenerOf(owner, context),
      ),
  ),
  run_resume: operation({ id: text }, (owner, { id }, context) =>
    owner.station.runs.resume(owner.station.runs.log.idOf(id), listenerOf(owner, context)),
  ),
};
