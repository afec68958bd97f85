// One inference. Nothing is logged until the whole reply is there, so one that fails can simply be made again.
import { type LoopAction, type ModelService, modelsOf } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import { PLUGIN_LIMITS } from '../../schemas/limits.js';
import type { ModelReply, ModelRequest, ToolCall } from '../../schemas/run.js';
import { offeredSchema } from '../../schemas/tool-input.js';
import type { ToolCallContext } from '../environment/tool-call.js';
import type { RunState } from './state.js';

/** Models repeat ids, and leave them out. A result must belong to one call. */
function withUniqueIds(calls: ToolCall[], { call_ids, step }: RunState): ToolCall[] {
  const taken = new Set(call_ids);
  return calls.map((call, index) => {
    let { id } = call;
    for (let attempt = 0; !id || taken.has(id); attempt++) id = `call_${step}_${index}_${attempt}`;
    taken.add(id);
    return { ...call, id };
  });
}

export async function infer(
  { station, live, signal }: ToolCallContext,
  state: RunState,
  { model, reminder }: LoopAction,
): Promise<ModelReply> {
  const { id: name = '', model: settings } = live.environment.model_document ?? {};
  const adapter = station.services.model;
  if (!settings || !adapter)
    throw new StationError('agent_missing', `the environment ${state.environment} has no model`);
  // R4. The run may have kept an environment that no longer serves.
  const [now, asked = ''] = [station.environments.get(state.environment), model ?? settings.models[0]];
  if (now?.model_document?.id !== name || !modelsOf(now).includes(asked))
    throw new StationError(
      'agent_missing',
      `the environment ${state.environment} no longer lets runs ask ${asked} of ${name}`,
    );
  const request: ModelRequest = {
    model,
    messages: reminder ? [...state.messages, { role: 'user', text: reminder }] : state.messages,
    tools: station.environments.listed(live).map(({ wire_name, description, input_schema }) => ({
      name: wire_name,
      description,
      input_schema: offeredSchema(input_schema),
    })),
  };
  const inDirectory = (): Promise<never> =>
    Promise.reject(new StationError('capability_denied', 'a model has no workspace'));
  const context = {
    name,
    signal,
    max_bytes: PLUGIN_LIMITS.bytes,
    inDirectory,
    checkSettings: (check: (current: ModelService) => void) => check(settings),
  };
  const reply = (await adapter.call(settings, request as unknown as Json, context)) as ModelReply;
  return { ...reply, tool_calls: withUniqueIds(reply.tool_calls, state) };
}
