// What the station keeps for each caller: tokens, credentials and state.
import type { Flow } from '../../../adapters/oauth/provider.js';
import { type Holder, holderOf, isNamed, LOCAL, requireOneCaller, SHARED } from '../../../schemas/callers.js';
import type { OAuthSettings, RemoteAccess } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { list, mapping, nullable, optional, shape, text } from '../../../schemas/guards.js';
import { canonical } from '../../../schemas/json.js';
import { callerSecrets } from '../../../schemas/remote.js';
import { clip } from '../../../schemas/text.js';
import { accountOf, type Login } from '../../../station/invoke/credentials.js';
import type { Serving } from '../../../station/registry/registry.js';
import type { Owner } from '../owner.js';
import { absolutePath, action, operation, recordFileAction } from './define.js';

const SIGN_IN = { plugin: text, caller: optional(text) };

function servingOf({ station }: Owner, plugin: string): Serving {
  const serving = station.registry.serving(plugin);
  if (serving && !serving.grant.disabled) return serving;
  throw new StationError('plugin_unknown', `no plugin ${clip(plugin, 200)} serves`, {
    hint: '`station status` lists those that do',
  });
}

/** A user signs in only through a link, which shows that it is that user. */
function holderFor({ tokens }: Owner, caller: string | undefined): Holder {
  if (caller === undefined || caller === LOCAL.caller) return LOCAL;
  if (tokens.all().some(({ name }) => caller === `token:${name}`)) return holderOf(caller);
  throw new StationError('usage', `${clip(caller, 200)} is none of the station's tokens`, {
    hint: 'write --caller token:NAME; a user signs in through the link that their client is given',
  });
}

function oauthOf({ grant, manifest }: Serving): Required<RemoteAccess> {
  const { remote } = grant;
  if (remote?.oauth) return { ...remote, oauth: remote.oauth };
  throw new StationError('sign_in_failed', `the grant of ${manifest.id} has no OAuth settings`);
}

/** A caller's own sign-in must not replace the account that serves all callers. */
const maySignIn = (oauth: OAuthSettings, holder: Holder): boolean => oauth.account !== 'shared' || holder === LOCAL;

const needsNoAccount = (plugin: string, { caller }: Holder): StationError =>
  new StationError('usage', `${plugin} has one account for all callers, so ${caller} needs none`, {
    hint: 'leave out --caller to sign that account in',
  });

/** A flow, with the settings that it began under. */
export type ServerFlow = Flow & { settings: string };

export async function beginOAuth(owner: Owner, plugin: string, redirect_uri: string): Promise<ServerFlow> {
  const { url, oauth } = oauthOf(servingOf(owner, plugin));
  const { beginSignIn } = await import('../../../adapters/oauth/remote-server.js');
  return { ...(await beginSignIn(url, oauth, redirect_uri)), settings: canonical([url, oauth]) };
}

export async function finishOAuth(
  owner: Owner,
  plugin: string,
  holder: Holder,
  flow: ServerFlow,
  answer: URLSearchParams,
): Promise<void> {
  const serving = servingOf(owner, plugin);
  const { url, oauth } = oauthOf(serving);
  // K11. Otherwise a token for the old address would be kept for the new one.
  if (flow.settings !== canonical([url, oauth]))
    throw new StationError('sign_in_failed', `the grant of ${plugin} has changed during the sign-in`);
  if (!maySignIn(oauth, holder)) throw needsNoAccount(plugin, holder);
  const { finishSignIn } = await import('../../../adapters/oauth/remote-server.js');
  owner.station.credentials.saveTokens(serving, accountOf(oauth, holder), await finishSignIn(url, oauth, flow, answer));
  if (oauth.account === 'shared') owner.station.remoteChecks.checkSoon(plugin);
}

export const CALLER_OPERATIONS = {
  token_create: action(
    {
      name: text,
      environment: text,
      url: text,
      allocation: nullable(text),
      workspace: nullable(absolutePath),
      expires: optional(text),
    },
    ({ station, tokens, actions }, { name, environment, url, allocation, workspace, expires }, who) => {
      station.environments.require(environment);
      if (allocation !== null) station.allocations.get(allocation);
      const target = `${name} (for ${environment}${expires === undefined ? '' : `, until ${expires}`})`;
      const request = { name, environment, url, allocation, workspace, expires, by: who.by };
      return { token: actions.record('token_create', target, who, () => tokens.create(request)) };
    },
  ),
  token_list: operation({}, ({ tokens }) => tokens.all().map(({ sha256: _digest, ...token }) => token)),
  token_revoke: action({ name: text }, ({ tokens, actions, station }, { name }, who) => {
    actions.record('token_revoke', name, who, () => tokens.revoke(name));
    station.credentials.forget(({ caller }) => caller === `token:${name}`);
  }),

  /** What a sign-in to the plugin asks for. */
  login_needs: operation(SIGN_IN, (owner, { plugin, caller }) => {
    const { grant } = servingOf(owner, plugin);
    const oauth = grant.remote?.oauth;
    const [holder, secrets] = [holderFor(owner, caller), callerSecrets(grant)];
    const account = oauth && maySignIn(oauth, holder) && accountOf(oauth, holder).caller;
    if (account === false && secrets.length === 0) throw needsNoAccount(plugin, holder);
    return {
      caller: holder.caller,
      secrets,
      oauth: account ? { account, has_client: oauth.client_id !== undefined } : undefined,
    };
  }),
  login_secrets: operation(
    { ...SIGN_IN, values: list(shape({ name: text, value: text })) },
    (owner, { plugin, caller, values }) =>
      owner.station.credentials.saveSecrets(
        servingOf(owner, plugin),
        holderFor(owner, caller),
        new Map(values.map(({ name, value }) => [name, value])),
      ),
  ),
  /** The command holds the flow, since the home may have another owner by the time that the browser comes back. */
  login_begin: operation({ plugin: text, redirect_uri: text }, (owner, { plugin, redirect_uri }) =>
    beginOAuth(owner, plugin, redirect_uri),
  ),
  login_finish: operation(
    { ...SIGN_IN, flow: (value): value is ServerFlow => mapping(value), answer: text },
    (owner, { plugin, caller, flow, answer }) =>
      finishOAuth(owner, plugin, holderFor(owner, caller), flow, new URLSearchParams(answer)),
  ),
  login_list: operation({}, ({ station }) => station.credentials.list()),
  /** Without a caller: the local user and the shared account. */
  logout: operation({ plugin: optional(text), caller: optional(text) }, async ({ station }, { plugin, caller }) => {
    const callers = caller === undefined ? [LOCAL.caller, SHARED.caller] : [caller];
    const matches = (login: Login, holder: Holder): boolean =>
      login.plugin === (plugin ?? login.plugin) && callers.some((one) => isNamed(holder, one));
    requireOneCaller(caller, station.credentials.matching(matches));
    const removed = station.credentials.forget(matches);
    for (const login of removed) if (login.caller === SHARED.caller) station.remoteChecks.checkSoon(login.plugin);
    await Promise.all(removed.map((login) => station.serverPool.endIdle(login.plugin)));
    return removed;
  }),

  state_list: operation({ plugin: optional(text), caller: optional(text) }, ({ station }, filter) =>
    station.serverStates.list(filter),
  ),
  state_clear: operation({ plugin: optional(text), caller: optional(text) }, async (owner, filter, context) => {
    const { station } = owner;
    const cleared = await station.serverStates.clear(filter, context.signal);
    await Promise.all(cleared.map(({ plugin }) => station.serverPool.endIdle(plugin)));
    for (const plugin of new Set(cleared.map((one) => one.plugin))) station.samples.forgetStates(plugin);
    // The record goes to git for good, and the caller may be someone who is to be forgotten.
    const target = [filter.plugin, filter.caller && 'for one caller'].filter(Boolean).join(' ');
    if (cleared.length > 0) recordFileAction(owner, context, { lever: 'state_clear', target, why: undefined });
    return cleared;
  }),
};
