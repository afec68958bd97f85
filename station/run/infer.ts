// One inference. Nothing is logged until the whole reply is there, so one that fails can simply be made again.
import { type LoopAction, type ModelService, modelsOf } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import { PLUGIN_LIMITS } from '../../schemas/limits.js';
import type { ModelReply, ModelRequest, ToolCall } from '../../schemas/run.js';
import { offeredSchema } from '../../schemas/tool-input.js';
import type { ToolCallContext } from '../environment/tool-call.js';
import type { Station } from '../station.js';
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

/** R4. It is that of the environment as it serves now, since a run may have kept one from which a model has been taken. */
function modelService(
  { environments }: Station,
  id: string,
  asked: string | undefined,
): { name: string; settings: ModelService } {
  const environment = environments.get(id);
  const models = environment ? modelsOf(environment) : [];
  const { id: name = '', model } = environment?.model_document ?? {};
  if (model && models.includes(asked ?? models[0] ?? '')) return { name, settings: { ...model, models } };
  throw new StationError('agent_missing', `the environment ${id} no longer lets runs ask ${asked ?? 'any model'}`, {
    hint: 'resume the run once a commit that gives it a model has landed: see `station status`',
  });
}

export async function infer(
  { station, live, signal }: ToolCallContext,
  state: RunState,
  { model, reminder }: LoopAction,
): Promise<ModelReply> {
  const { name, settings } = modelService(station, state.environment, model);
  const adapter = station.services.model;
  if (!adapter) throw new StationError('agent_missing', `the environment ${state.environment} has no model`);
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
