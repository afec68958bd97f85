// E4. One call of a tool: its tool gates, the tool, then the after-tool hooks. Each of them is an ordinary invocation.
import { randomUUID } from 'node:crypto';
import type { HookPoint, Reaction, Ruling } from '../../schemas/documents.js';
import { isStorageFault, problem, problemOf, StationError, type Problem } from '../../schemas/errors.js';
import { parseExact, stringifyExact } from '../../schemas/exact-json.js';
import { isReaction, isRuling, type Validator } from '../../schemas/generated/validators.js';
import type { Json } from '../../schemas/json.js';
import type { ServerMethod } from '../../schemas/server.js';
import { violationText } from '../../schemas/violation.js';
import type { InvokeRequest } from '../invoke/invoker.js';
import { type Gating, type Invocation, stateAfter } from '../invoke/records.js';
import type { ClientChannel } from '../ports/mcp.js';
import type { Station } from '../station.js';
import type { WorkspaceRequest } from '../workspace/workspaces.js';
import type { WaitingCall } from './approvals.js';
import type { Live, LiveMember } from './environments.js';
import type { BoundCommand, Tool } from './resolve.js';

/** Who calls, and where. */
export interface ToolCallContext {
  station: Station;
  live: Live;
  allocation: string;
  /** The caller's folder, in which the calls work if the environment is live. */
  folder?: string;
  caller: string;
  signal: AbortSignal;
  /** Resolves the environment again, as it is now. */
  refresh(): Promise<Live>;
  onWait(call: WaitingCall): void;
  /** `isTool` is false for a hook, a tool gate, a guard and the loop. */
  onInvocation(invocation: Invocation, isTool: boolean): void;
  /** During a tool call: its id, which is that of the tool's own invocation. */
  parent?: string;
  /** After a tool call has waited: the environment in which it began. */
  began?: Live;
  /** For an MCP client: the way back to it, from the plugin whose tool it calls. */
  clientFor?(plugin: string): ClientChannel;
  /** In a run: called when a tool call has passed its gates and is about to have effects. */
  onRun?(): void;
  /** In a run: what the kernel has committed for a plugin. */
  stateOf?(plugin: string): Record<string, Json>;
}

export interface ToolResult {
  /** Null if the tool did not run. */
  invocation: string | null;
  output: Json;
  error: Problem | null;
}

/** A hook that fails is ignored, and does not stop the call. */
export type HookResult = { plugin: string; reaction: Reaction } | { plugin: string; error: Problem };

export type HookedResult = ToolResult & { hooks: HookResult[] };

/** Each decision overrides those before it in this list. */
const DECISIONS: Ruling['decision'][] = ['allow', 'result', 'wait', 'block'];

/** Clients make these requests unasked, at start-up or at each key, so no operator is asked to approve them. */
const UNATTENDED: ServerMethod[] = ['resources/list', 'resources/templates/list', 'completion/complete'];

function workspaceRequest({ allocation, folder, live }: ToolCallContext): WorkspaceRequest {
  return { allocation, folder, environment: live.environment };
}

/** Hooks, tool gates and the loop are shown what the environment's tools take and give, so they keep no more than any of those. */
function hidesData({ station, live, began }: ToolCallContext): boolean {
  return [...live.members, ...(began?.members ?? [])].some(
    (one) => !station.registry.keepsData(one.member.manifest.id),
  );
}

async function invoke(
  callContext: ToolCallContext,
  { member, command }: BoundCommand<LiveMember>,
  given: Pick<InvokeRequest, 'input'> & Partial<InvokeRequest>,
  isTool = false,
): Promise<Invocation> {
  const { station, caller, signal } = callContext;
  const request = { command, caller, signal, ...workspaceRequest(callContext), ...given };
  const invocation = await (await station.invoker.begin(request, member)).ended;
  callContext.onInvocation(invocation, isTool);
  return invocation;
}

/** Invokes a hook, a tool gate, a guard or the loop. */
export function invokeBound(
  callContext: ToolCallContext,
  bound: BoundCommand<LiveMember>,
  input: Json,
  outputProblem?: InvokeRequest['outputProblem'],
): Promise<Invocation> {
  const { parent } = callContext;
  return invoke(callContext, bound, {
    input,
    parent,
    outputProblem,
    ...(hidesData(callContext) && { keep_data: false }),
  });
}

/** Calls a hook, tool gate or guard, and checks its answer. */
export async function consult<Answer>(
  callContext: ToolCallContext,
  bound: BoundCommand<LiveMember>,
  facts: Record<string, Json>,
  isAnswer: Validator<Answer>,
): Promise<Answer> {
  const { id: environment, config } = callContext.live.environment;
  const plugin = bound.member.manifest.id;
  if (!callContext.station.registry.currentGrant(plugin)?.intercepts)
    throw new StationError('intercept_not_granted', `the grant of ${plugin} no longer allows intercepts, or is gone`);
  const input = {
    ...facts,
    environment,
    caller: callContext.caller,
    state: callContext.stateOf?.(plugin) ?? {},
    config: Object.hasOwn(config, plugin) ? (config[plugin] ?? null) : {},
  };
  let answer: unknown;
  const { error } = await invokeBound(callContext, bound, input, (output) => {
    // The validator fills in defaults, which must not enter the record.
    answer = parseExact(stringifyExact(output ?? {}));
    if (isAnswer(answer)) return undefined;
    return problem('output_invalid', `${bound.command} gave no usable answer: ${violationText(isAnswer)}`);
  });
  if (error) throw StationError.from(error);
  return answer as Answer;
}

export async function runHooks(
  callContext: ToolCallContext,
  point: HookPoint,
  facts: Record<string, Json>,
): Promise<HookResult[]> {
  const results: HookResult[] = [];
  for (const hook of callContext.live.hooks.filter((one) => one.point === point)) {
    const plugin = hook.member.manifest.id;
    const reacted = consult(callContext, hook, { point, ...facts }, isReaction).then((reaction) => ({ reaction }));
    results.push({ plugin, ...(await reacted.catch((error: unknown) => ({ error: problemOf(error) }))) });
  }
  return results;
}

/** Gives the rulings, strongest first. It throws if a tool gate blocks or fails. */
async function rulingsOn(
  callContext: ToolCallContext,
  tool: string,
  input: Json,
  gating: Gating,
): Promise<(Ruling & { gate: string; key: string })[]> {
  const rulings = [];
  for (const gate of callContext.live.tool_gates) {
    let invocation: string | null = null;
    const onInvocation = (ended: Invocation): void => ((invocation = ended.id), callContext.onInvocation(ended, false));
    const ruling = await consult({ ...callContext, onInvocation }, gate, { tool, input }, isRuling).catch(
      (error: unknown): Ruling => ({
        decision: 'block',
        reason: `it failed: ${problemOf(error).message}`,
      }),
    );
    const { id } = gate.member.manifest;
    gating.rulings.push({ plugin: id, invocation, decision: ruling.decision });
    if (callContext.signal.aborted) throw new StationError('cancelled', 'the caller cancelled the call');
    if (ruling.decision === 'block')
      throw new StationError('tool_blocked', `${id} blocked ${tool}${ruling.reason ? `: ${ruling.reason}` : ''}`);
    rulings.push({ ...ruling, gate: id, key: `${id} ${gate.command}` });
  }
  return rulings.sort((a, b) => DECISIONS.indexOf(b.decision) - DECISIONS.indexOf(a.decision));
}

export function usableTool({ station, live }: ToolCallContext, name: string, method: ServerMethod): Tool<LiveMember> {
  const named = live.tools.filter((one) => one.method === method && (one.name === name || one.wire_name === name));
  const [tool] = station.environments.usable(live, named);
  if (tool) return tool;
  const why = named.length > 0 ? ': it was revoked or withdrawn, or its grant does not list it' : '';
  const what = method === 'prompts/get' ? 'prompt' : 'tool';
  throw new StationError('tool_unknown', `the environment ${live.environment.id} offers no ${what} ${name}${why}`);
}

/** A call may wait long, for an approval or a cold replacement. After each wait it meets the gates and the tool that serve by then. */
async function gated(
  given: ToolCallContext & { parent: string },
  { name, method }: Tool<LiveMember>,
  input: Json,
  gating: Gating,
): Promise<ToolResult> {
  const { station, caller, signal } = given;
  const approved = new Set<string>();
  for (
    let callContext: ToolCallContext = given;
    ;
    callContext = { ...given, began: given.live, live: await given.refresh() }
  ) {
    const rulings = await rulingsOn(callContext, name, input, gating);
    const waits = rulings.filter(({ decision, key }) => decision === 'wait' && !approved.has(key));
    if (waits[0]) {
      const { gate, reason = null } = waits[0];
      if (UNATTENDED.includes(method))
        throw new StationError('tool_blocked', `${gate} would have ${name} wait for approval, which a list cannot`);
      const environment = callContext.live.environment.id;
      const allocation = station.workspaces.nameOf(workspaceRequest(callContext));
      const call = { invocation: given.parent, environment, tool: name, input, allocation, caller, gate, reason };
      const approval = await station.approvals.wait(call, signal, (waiting) => given.onWait(waiting));
      gating.approvals.push(approval);
      if (approval.decision === 'deny')
        throw new StationError(
          'approval_denied',
          `${approval.by} denied the call${approval.why ? `: ${approval.why}` : ''}`,
        );
      for (const { key } of waits) approved.add(key);
      continue;
    }
    // No ruling and no approval widens permission, and the tool may have been removed meanwhile.
    const tool = usableTool(callContext, name, method);
    const supplied = rulings.find((ruling) => ruling.decision === 'result');
    if (supplied) return { invocation: null, output: supplied.output ?? null, error: null };
    if (station.leases.pause(tool.member.manifest.id)) {
      await station.leases.resumed(tool.member.manifest.id, signal);
      continue;
    }
    callContext.onRun?.();
    const client = given.clientFor?.(tool.member.manifest.id);
    const own = { id: given.parent, input, client, ...(gating.rulings.length > 0 && { gating }) };
    const { id, output, error } = await invoke(callContext, tool, own, true);
    return { invocation: id, output, error };
  }
}

const BLOCKING: Problem['code'][] = ['tool_blocked', 'approval_denied', 'rate_limited'];

/** A call whose tool never ran has no invocation, and is recorded all the same. */
function recordUnrun(
  callContext: ToolCallContext & { parent: string },
  { member, command }: Tool<LiveMember>,
  input: Json,
  gating: Gating,
  result: ToolResult,
): void {
  const { station, caller, parent: id } = callContext;
  const { error } = result;
  if (station.records.has(id)) return;
  const workspace = workspaceRequest(callContext);
  const allocation = station.workspaces.nameOf(workspace);
  const request = {
    ...workspace,
    allocation,
    id,
    command,
    input,
    caller,
    gating,
    ...(hidesData(callContext) && { keep_data: false as const }),
  };
  const unanswered = error && (BLOCKING.includes(error.code) ? 'blocked' : stateAfter(error));
  station.invoker.recordUnrun(member, request, unanswered ?? 'answered', result);
}

/** `name` is the tool's name or its wire name. It throws only if there is no such tool; any other failure is the result. */
export async function callTool(
  given: ToolCallContext,
  name: string,
  input: Json,
  method: ServerMethod = 'tools/call',
): Promise<HookedResult> {
  const { station, live, caller, signal } = given;
  const tool = usableTool(given, name, method);
  const callContext = { ...given, parent: randomUUID() };
  const gating: Gating = { rulings: [], approvals: [] };
  const failed = (error: unknown): ToolResult => ({ invocation: null, output: null, error: problemOf(error) });
  const limited = station.rates.count(station.environments.get(live.environment.id) ?? live.environment, caller);
  const result = limited ? failed(limited.refusal) : await gated(callContext, tool, input, gating).catch(failed);
  // Of a flood of calls that nobody has looked at, only the first is recorded.
  const isNews = limited ? !limited.repeated : gating.rulings.length > 0;
  if (result.invocation === null && isNews && !(result.error && isStorageFault(result.error)))
    recordUnrun(callContext, tool, input, gating, result);
  const error = result.error && { code: result.error.code, message: result.error.message };
  const facts = { tool: tool.name, input, output: result.output, error };
  return { ...result, hooks: signal.aborted || limited ? [] : await runHooks(callContext, 'after-tool', facts) };
}
