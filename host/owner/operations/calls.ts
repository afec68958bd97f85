// Calls of commands and tools, and agent runs.
import { hashOf } from '../../../schemas/digest.js';
import { StationError } from '../../../schemas/errors.js';
import { isManifest } from '../../../schemas/generated/validators.js';
import { flag, type Guarded, json, list, mapping, optional, shape, text } from '../../../schemas/guards.js';
import { violationText } from '../../../schemas/violation.js';
import { callTool, type ToolCallContext, type ToolResult } from '../../../station/environment/tool-call.js';
import type { Addition, RunListener } from '../../../station/run/runs.js';
import { callerOf, type OperationContext } from '../context.js';
import type { Owner } from '../owner.js';
import { operation } from './define.js';
import { inputOf, offeredSchema } from './tool-input.js';

export interface OfferedTool {
  name: string;
  description: string;
  input_schema: ReturnType<typeof offeredSchema>;
}

export interface ToolOutcome extends ToolResult {
  /** Whether an MCP server gave the output. */
  from_server: boolean;
  notes: { plugin: string; text: string }[];
}

async function offeredTools({ station: { environments } }: Owner, environment: string): Promise<OfferedTool[]> {
  return environments.listed(await environments.current(environment)).map((tool) => ({
    name: tool.wire_name,
    description: tool.description || `${tool.name}, of the plugin ${tool.member.manifest.id}`,
    input_schema: offeredSchema(tool.input_schema),
  }));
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
    onInvocation: (invocation) => events.emit('invocation', invocation),
  };
}

export const CALL_OPERATIONS = {
  /** With `detach` it answers as soon as the call is recorded. */
  invoke: operation(
    { command: text, input: json, allocation: text, detach: optional(flag) },
    async ({ station, events }, { detach, ...request }, context) => {
      const caller = callerOf(context);
      const { invocation, ended } = await station.invoker.begin({ ...request, caller, signal: context.signal });
      ended.then(
        (over) => events.emit('invocation', over),
        (error: unknown) => events.emit('fault', error),
      );
      return detach ? invocation : ended;
    },
  ),

  tools_list: operation({ environment: text }, (owner, { environment }) => offeredTools(owner, environment)),
  /** A hash of the tool list, which clients poll to detect changes. */
  tools_digest: operation({ environment: text }, async (owner, { environment }) =>
    hashOf(owner.station.environments.get(environment) ? await offeredTools(owner, environment) : []),
  ),
  tools_call: operation(
    { environment: text, allocation: text, tool: text, input: mapping },
    async ({ station, events }, { environment, allocation, tool, input }, context): Promise<ToolOutcome> => {
      const live = await station.environments.current(environment);
      const callContext: ToolCallContext = {
        station,
        live,
        allocation,
        caller: callerOf(context),
        signal: context.signal,
        refresh: () => station.environments.current(environment),
        onWait: ({ id, gate }) => context.emit({ type: 'approval_needed', id, gate }),
        onInvocation: (invocation) => events.emit('invocation', invocation),
      };
      const found = live.tools.find(({ name, wire_name }) => wire_name === tool || name === tool);
      const { hooks, ...result } = await callTool(callContext, tool, inputOf(input, found?.input_schema));
      return {
        ...result,
        from_server: result.invocation !== null && found?.member.manifest.runtime === 'mcp-stdio',
        notes: hooks.flatMap((hook) =>
          'reaction' in hook ? hook.reaction.notes.map((note) => ({ plugin: hook.plugin, text: note })) : [],
        ),
      };
    },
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
    owner.station.runs.resume(id, listenerOf(owner, context)),
  ),
};
