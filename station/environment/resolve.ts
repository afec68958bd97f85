// E2. One resolver serves `validate`, the gate's dry run, and every caller: exact selection, config, bounds,
// dependency order, and no duplicate tool or action. It gives a whole environment or none.
import {
  givesCommand,
  LOOP_KIND,
  RESOLVE,
  routedCommands,
  type Contributions,
  type Description,
  type Environment,
  type Grant,
  type HookPoint,
  type Manifest,
} from '../../schemas/documents.js';
import { nextAfter, problemOf, StationError, type Code } from '../../schemas/errors.js';
import { isContributions } from '../../schemas/generated/validators.js';
import type { Json } from '../../schemas/json.js';
import { type ServerCommand, serverCommands } from '../../schemas/server.js';
import { violationText } from '../../schemas/violation.js';
import { pastBound } from './bound.js';
import { sectionOf } from './stored.js';
import { withWireNames } from './wire-names.js';

export interface Member {
  manifest: Manifest;
  grant: Grant;
  description: Description;
}

/** How the resolver reaches plugins. */
export interface PluginLookup<M extends Member> {
  member(plugin: string): Promise<M | undefined>;
  /** Runs the member's `resolve`, with no capabilities. */
  ask(member: M, config: Json): Promise<Json>;
  /** Whether the member's grant must allow its hooks, tool gates, guards and loop. */
  checksGrant(member: M): boolean;
}

/** A plugin's command that serves as a tool, hook, tool gate, guard or loop. */
export interface BoundCommand<M extends Member> {
  member: M;
  command: string;
}

/** An MCP server's prompts and resources are tools too, with another `method`, so that they are selected and gated alike. */
export interface Tool<M extends Member> extends BoundCommand<M>, ServerCommand {
  name: string;
  /** The name as the strictest clients and models take it. */
  wire_name: string;
  description: string | undefined;
  input_schema: Record<string, Json> | undefined;
}

/** Every list is in dependency order. */
export interface Resolved<M extends Member> {
  environment: Environment;
  members: { member: M; contributions: Contributions }[];
  tools: Tool<M>[];
  hooks: (BoundCommand<M> & { point: HookPoint })[];
  tool_gates: BoundCommand<M>[];
  guards: BoundCommand<M>[];
  /** Set if the environment has an agent section. */
  loop: BoundCommand<M> | undefined;
}

/** It names the plugin to blame, and the key of the Environment that leads to it. */
export class ResolutionError extends StationError {
  constructor(
    code: Code,
    readonly plugin: string,
    message: string,
    readonly key: 'plugins' | 'config' | 'tools' | 'agent' = 'plugins',
  ) {
    super(code, message);
  }
}

async function select<M extends Member>(
  { plugins, config }: Environment,
  lookup: PluginLookup<M>,
): Promise<Map<string, M>> {
  const members = new Map<string, M>();
  for (const plugin of plugins) {
    if (members.has(plugin)) throw new ResolutionError('selection_repeated', plugin, `it selects ${plugin} twice`);
    const member = await lookup.member(plugin);
    if (!member) throw new ResolutionError('selection_unknown', plugin, `it selects ${plugin}, which does not serve`);
    members.set(plugin, member);
  }
  const stray = Object.keys(config).find((plugin) => !members.get(plugin)?.manifest.commands.includes(RESOLVE));
  if (stray === undefined) return members;
  const why = members.has(stray) ? 'has no resolve to read it' : 'it does not select';
  throw new ResolutionError('config_invalid', stray, `it has config for ${stray}, which ${why}`, 'config');
}

/** Puts each plugin after those that it requires, and otherwise keeps the order of selection. */
function inDependencyOrder<M extends Member>(members: Map<string, M>): M[] {
  const ordered = new Set<M>();
  const visit = (member: M, trail: string[]): void => {
    const { id, requires } = member.manifest;
    if (ordered.has(member)) return;
    if (trail.includes(id))
      throw new ResolutionError('dependency_cycle', id, [...trail.slice(trail.indexOf(id)), id].join(' requires '));
    for (const plugin of requires) {
      const required = members.get(plugin);
      if (!required)
        throw new ResolutionError('dependency_missing', id, `${id} requires ${plugin}, which is not selected`);
      visit(required, [...trail, id]);
    }
    ordered.add(member);
  };
  for (const member of members.values()) visit(member, []);
  return [...ordered];
}

/** E1. A plugin without `resolve` contributes its commands as tools, except that of its view, and needs no bound for that. */
async function contributionsOf<M extends Member>(
  member: M,
  environment: Environment,
  lookup: PluginLookup<M>,
): Promise<Contributions> {
  const { id, commands, bound, view } = member.manifest;
  const tools = commands.filter((command) => command !== view?.command).map((command) => ({ command }));
  const resolves = commands.includes(RESOLVE);
  const invalid = (why: string, code: Code = 'contribution_invalid'): ResolutionError =>
    new ResolutionError(code, id, `${id} ${why}`);
  const given: unknown = resolves
    ? await lookup.ask(member, sectionOf(environment, id)).catch((error: unknown) => {
        const found = problemOf(error);
        if (nextAfter(found) === 'wait') throw new ResolutionError(found.code, id, `${id}: ${found.message}`);
        if (found.code === 'plugin_error')
          throw new ResolutionError('config_invalid', id, `${id} refuses its config: ${found.message}`, 'config');
        throw new ResolutionError('contribution_invalid', id, `the resolve of ${id} failed: ${found.message}`);
      })
    : { tools: member.manifest.target_kind === LOOP_KIND ? [] : tools };
  if (!isContributions(given)) throw invalid(`returned no contributions: ${violationText(isContributions)}`);

  const foreign = [...given.tools, ...given.hooks, ...given.tool_gates, ...given.guards].find(
    ({ command }) => !routedCommands(member.manifest).includes(command),
  );
  if (foreign) throw invalid(`contributes ${foreign.command}, which is not one of its commands`);
  const past = resolves || bound?.tools ? pastBound(bound ?? {}, given) : undefined;
  if (past)
    throw invalid(`contributes ${past[1]}, which bound.${past[0]} of its manifest does not admit`, 'bound_exceeded');
  return given;
}

function requireUnique<Item extends { member: Member }>(
  code: Code,
  what: string,
  items: Item[],
  idOf: (item: Item) => string,
): void {
  const owners = new Map<string, string>();
  for (const item of items) {
    const [id, plugin] = [idOf(item), item.member.manifest.id];
    const owner = owners.get(id);
    if (owner) throw new ResolutionError(code, plugin, `${plugin} contributes the ${what} ${id}, and so does ${owner}`);
    owners.set(id, plugin);
  }
}

function toolsOf<M extends Member>(member: M, { tools }: Contributions): Omit<Tool<M>, 'wire_name'>[] {
  const descriptions = new Map(member.description.commands.map((one) => [one.name, one]));
  const pins = new Map(serverCommands(member.manifest).map((one) => [one.command, one]));
  return tools.map(({ command, name = command, description, input_schema }) => ({
    member,
    command,
    method: 'tools/call',
    ...pins.get(command),
    name,
    description: description ?? descriptions.get(command)?.description,
    input_schema: input_schema ?? descriptions.get(command)?.input_schema,
  }));
}

function loopOf<M extends Member>(
  { agent, model_document }: Environment,
  members: Resolved<M>['members'],
): BoundCommand<M> | undefined {
  if (!agent) return undefined;
  const command = `${agent.loop}.next`;
  const missing = (why: string): ResolutionError => new ResolutionError('agent_missing', agent.loop, why, 'agent');
  const member = members.find((one) => one.member.manifest.id === agent.loop)?.member;
  if (member?.manifest.target_kind !== LOOP_KIND || !member.manifest.commands.includes(command))
    throw missing(
      `its loop ${agent.loop} must be selected, be of the kind ${LOOP_KIND}, and have the command ${command}`,
    );
  if (!model_document?.model) throw missing(`the service ${agent.model} is no model`);
  return { member, command };
}

/** Without its command, a tool gate would block every call, and a guard or the loop would fail every run. */
function requireGranted<M extends Member>(
  { hooks, tool_gates, guards, loop }: Resolved<M>,
  lookup: PluginLookup<M>,
): void {
  for (const { member } of [...hooks, ...tool_gates, ...guards]) {
    const { id } = member.manifest;
    const message = `${id} contributes a hook, tool gate or guard, and its grant does not allow intercepts`;
    if (lookup.checksGrant(member) && !member.grant.intercepts)
      throw new ResolutionError('intercept_not_granted', id, message);
  }
  for (const { member, command } of loop ? [...tool_gates, ...guards, loop] : tool_gates) {
    const { id } = member.manifest;
    const message = `it needs ${command} as a tool gate, guard or loop, and the grant of ${id} does not list that command`;
    if (lookup.checksGrant(member) && !givesCommand(member.grant, command))
      throw new ResolutionError('command_not_granted', id, message);
  }
}

async function assemble<M extends Member>(environment: Environment, lookup: PluginLookup<M>): Promise<Resolved<M>> {
  const members: Resolved<M>['members'] = [];
  for (const member of inDependencyOrder(await select(environment, lookup))) {
    members.push({ member, contributions: await contributionsOf(member, environment, lookup) });
  }
  const tools = members.flatMap(({ member, contributions }) =>
    withWireNames(toolsOf(member, contributions), environment.id),
  );
  const contributed = <Item>(pick: (contributions: Contributions) => Item[]): (Item & { member: M })[] =>
    members.flatMap(({ member, contributions }) => pick(contributions).map((item) => ({ ...item, member })));
  requireUnique(
    'tool_repeated',
    'tool',
    tools.filter(({ prompt }) => !prompt),
    ({ wire_name }) => wire_name,
  );
  requireUnique(
    'tool_repeated',
    'prompt',
    tools.filter(({ prompt }) => prompt),
    ({ wire_name }) => wire_name,
  );
  const actions = contributed(({ action_kinds }) => action_kinds.map((kind) => ({ kind })));
  requireUnique('action_repeated', 'action kind', actions, ({ kind }) => kind);
  const unknown = environment.tools?.find((name) => !tools.some((tool) => tool.name === name));
  const message = `it lists the tool ${unknown}, which no selected plugin contributes`;
  if (unknown) throw new ResolutionError('tool_unknown', unknown, message, 'tools');

  const resolved = {
    environment,
    members,
    tools,
    hooks: contributed(({ hooks }) => hooks),
    tool_gates: contributed(({ tool_gates }) => tool_gates),
    guards: contributed(({ guards }) => guards),
    loop: loopOf(environment, members),
  };
  // This comes last, since a grant that has narrowed would otherwise hide every other error from the gate's dry run.
  requireGranted(resolved, lookup);
  return resolved;
}

export function resolve<M extends Member>(environment: Environment, lookup: PluginLookup<M>): Promise<Resolved<M>> {
  return assemble(environment, lookup).catch((error: unknown) => {
    if (!(error instanceof ResolutionError)) throw error;
    const message = `the environment ${environment.id} does not resolve: ${error.message}`;
    throw new ResolutionError(error.code, error.plugin, message, error.key);
  });
}
