// One invocation of an MCP server's command: its request, whose state and credentials it uses, and which kept server gets it.
import { randomUUID } from 'node:crypto';
import { type Holder, holderOf, LOCAL } from '../../schemas/callers.js';
import { StationError } from '../../schemas/errors.js';
import { mapping } from '../../schemas/guards.js';
import { type Json, same } from '../../schemas/json.js';
import { isRemote, type RemoteManifest } from '../../schemas/remote.js';
import type { ServerAnswer } from '../../schemas/server-answer.js';
import type { ClientChannel, ServerRequest } from '../ports/mcp.js';
import type { Call } from '../ports/runtime.js';
import type { Serving } from '../registry/registry.js';
import type { Station } from '../station.js';
import type { Workspace } from '../workspace/workspace.js';
import type { BoundWorkspace, WorkspaceRequest } from '../workspace/workspaces.js';
import type { PluginAuthority } from './authority.js';
import type { Broker } from './broker.js';
import { RemoteSession } from './remote-session.js';
import { NO_CLIENT } from './server-channel.js';
import type { Exchange } from './server-exchange.js';
import type { PoolRequest } from './server-pool.js';
import { ServerProcess } from './server-process.js';
import { asLocalServer, credentialPlaceholders, serverFacts } from './server-start.js';

/** What a call runs on. Without a policy revision the grant is only proposed. */
export type Binding = Omit<Serving, 'policy_revision'> & { policy_revision: number | null };

export interface ServerInvocation extends BoundWorkspace, Pick<Call, 'artifact' | 'limits' | 'lane'> {
  binding: Binding;
  command: string;
  input: Json;
  caller: string;
  environment?: WorkspaceRequest['environment'];
  client?: ClientChannel;
  /** For a test call: the server's `${state}`. */
  state?: Workspace;
  replay?: Exchange['replay'];
  authority: PluginAuthority;
  broker: Broker;
}

type Deps = Omit<Station, 'invoker' | 'environments' | 'runs' | 'approvals'>;

/** What a local and a remote server's calls have in common. */
interface Prepared {
  holder: Holder;
  exchange: Exchange;
  place: Omit<PoolRequest<never>, 'make' | 'use'>;
}

/** The input of a tool or a prompt is its arguments. That of any other command is the request's parameters. */
function serverRequest({ binding: { manifest }, command, input }: ServerInvocation): ServerRequest {
  const found = serverFacts(manifest).commands.get(command);
  if (!found) throw new StationError('command_unknown', `${manifest.id} pins nothing for the command ${command}`);
  if (!mapping(input)) throw new StationError('input_invalid', `the input of ${command} must be an object`);
  const { name } = found.tool ?? found.prompt ?? {};
  return { method: found.method, params: name === undefined ? input : { name, arguments: input } };
}

function prepare({ allocations }: Deps, call: ServerInvocation): Prepared {
  const {
    binding,
    caller,
    environment,
    workspace,
    narrowed,
    client = NO_CLIENT,
    limits,
    authority,
    broker,
    replay,
  } = call;
  const { manifest, generation, policy_revision, grant } = binding;
  const holder = holderOf(caller, environment?.identity);
  // Callers may share a workspace, and must not share what a server holds in memory.
  const scope = JSON.stringify([
    workspace.name,
    holder,
    workspace.isLiveFolder && caller,
    environment?.workspace && environment.id,
  ]);
  const place = {
    serverKey: { plugin: manifest.id, generation, policy_revision, scope },
    live: call.lane === 'live' || replay !== undefined,
    caller,
    capacity: grant.processes ?? 1,
    signal: broker.signal,
    mayStay: () => (workspace.isLiveFolder || allocations.lasts(workspace.name)) && !narrowed(),
  };
  return { holder, place, exchange: { request: serverRequest(call), client, limits, authority, broker, replay } };
}

async function callLocal(
  deps: Deps,
  call: ServerInvocation,
  { holder, place, exchange }: Prepared,
): Promise<ServerAnswer> {
  const { serverPool, serverStates, credentials, registry, ports } = deps;
  const { binding, artifact, workspace, authority, broker } = call;
  const { manifest, generation, grant } = binding;
  const live = call.lane === 'live';
  // The state from before callers were kept apart is the local user's, and a grant that shares must go on with that one.
  const stateHolder = grant.state === 'shared' ? LOCAL : holder;
  const state = serverFacts(manifest).uses_state
    ? { saved: live ? serverStates.open(manifest.id, registry.lineage(manifest, generation), stateHolder) : call.state }
    : undefined;
  const serverCall = {
    ...exchange,
    manifest: asLocalServer(manifest),
    workspace,
    artifact,
    authority,
    state,
    secrets: await credentials.secrets(binding, authority.secrets(), live ? holder : undefined),
    placeholders: credentialPlaceholders(grant, asLocalServer(manifest).run),
    keepLog: (text: string) =>
      live && (grant.keep_data === false || !registry.keepsData(manifest.id))
        ? undefined
        : deps.logKeeper(manifest.id)(text),
  };
  return broker.whileChecking(
    () => (state && stateHolder !== holder ? authority.requireSharedState() : undefined),
    () =>
      serverPool.serve({
        ...place,
        make: () => new ServerProcess(ports, deps, live ? `${manifest.id} ${place.serverKey.scope}` : randomUUID()),
        use: (process) => process.serve(serverCall),
      }),
  );
}

function callRemote(
  deps: Deps,
  call: ServerInvocation,
  manifest: RemoteManifest,
  { holder, place, exchange }: Prepared,
): Promise<ServerAnswer> {
  const { binding, authority, broker } = call;
  const { remotes } = deps.ports;
  if (!remotes) {
    const { host } = new URL(manifest.url);
    broker.noteRefusal(`CONNECT ${host}`, 'service_unavailable');
    throw new StationError('service_unavailable', `${manifest.id} is at ${host}, and there is no network here`, {
      hint: 'a remote server can be called only on a station',
    });
  }
  const remoteCall = { ...exchange, use: binding, remote: authority.remote(), holder };
  return broker.whileChecking(
    () => void authority.remote(),
    () =>
      deps.serverPool.serve({
        ...place,
        make: () => new RemoteSession(remotes, deps),
        use: (session) => session.serve(remoteCall),
      }),
  );
}

export async function callServer(deps: Deps, call: ServerInvocation): Promise<ServerAnswer> {
  const {
    binding: { manifest },
    authority,
    broker,
  } = call;
  const prepared = prepare(deps, call);
  const sources = authority.secrets();
  const stillGranted = (): void => {
    if (!same(authority.secrets(), sources))
      throw new StationError('capability_denied', `the grant of ${manifest.id} no longer gives one of its secrets`);
  };
  return broker.whileChecking(stillGranted, () =>
    isRemote(manifest) ? callRemote(deps, call, manifest, prepared) : callLocal(deps, call, prepared),
  );
}
