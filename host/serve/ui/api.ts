// Every request that the page can make, with the role that it needs.
import { CALL_STATES } from '../../../schemas/call-states.js';
import { StationError } from '../../../schemas/errors.js';
import {
  type Fields,
  flag,
  list,
  mapping,
  nullable,
  oneOf,
  optional,
  readFields,
  type Shape,
  text,
  whole,
} from '../../../schemas/guards.js';
import { LIMITS } from '../../../schemas/limits.js';
import { clip } from '../../../schemas/text.js';
import type { Role } from '../../../schemas/ui-access.js';
import type { WaitingCall } from '../../../station/environment/approvals.js';
import type { CallFilter } from '../../../station/invoke/call-log.js';
import { callerOf, contextOf } from '../../owner/context.js';
import type { OwnerServer } from '../../owner/control/owner-server.js';
import type { Ask } from '../../owner/operations/operations.js';
import type { Owner } from '../../owner/owner.js';
import type { Drawings } from './drawings.js';
import type { Query, Readers } from './readers.js';
import type { Sessions, Visitor } from './sessions.js';
import type { Versions } from './versions.js';

export interface UiDeps {
  ownerServer: OwnerServer;
  sessions: Sessions;
  versions: Versions;
  readers: Readers;
  drawings: Drawings;
}

interface Visit extends UiDeps, Visitor {
  owner: Owner;
  caller: string;
  /** Which calls the visitor may see. */
  visible: Pick<CallFilter, 'own' | 'since'>;
  ask: Ask;
  query: Query;
}

interface Endpoint<Context, Request, Result> {
  fields: Fields;
  answer(context: Context, request: Request): Result;
}

function open<F extends Fields, Result>(
  fields: F,
  answer: (deps: UiDeps, request: Shape<F>) => Result,
): Endpoint<UiDeps, Shape<F>, Result> {
  return { fields, answer };
}

/** Without a role, it is for anyone who has signed in. */
function needs<F extends Fields, Result>(
  role: Role | undefined,
  fields: F,
  answer: (visit: Visit, request: Shape<F>) => Result,
): Endpoint<Visit, Shape<F>, Result> & { role: Role | undefined } {
  return { role, fields, answer };
}

/** A reason goes to git, and stays there. */
const reason = (value: unknown): value is string => text(value) && value.length <= LIMITS.ui_reason_chars;
const why = nullable(reason);
const time = (value: unknown): value is string => text(value) && /^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z$/.test(value);
const commitId = (value: unknown): value is string => text(value) && /^[0-9a-f]{40}$/.test(value);
/** An empty list would stand for all paths, and so also for those that the page has not shown. */
const somePaths = (value: unknown): value is string[] => list(text)(value) && value.length > 0;
const REVIEWED = { name: text, paths: somePaths, revision: text, why: optional(reason) };

function waitingFor({ owner, visible: { own, since = '' } }: Visit): WaitingCall[] {
  return owner.station.approvals.list().filter((call) => call.caller === (own ?? call.caller) && call.since >= since);
}

function mayApprove({ roles, caller }: Visit, call: WaitingCall): boolean {
  return roles.includes('approve') && (call.caller !== caller || roles.includes('approve_own'));
}

const PUBLIC = {
  has_provider: open({}, ({ sessions }) => sessions.hasProvider),
  open_link: open({ secret: text }, ({ sessions }, { secret }) => sessions.openLink(secret)),
  begin_sign_in: open({}, ({ sessions }) => sessions.beginSignIn()),
  finish_sign_in: open({ secret: text, answer: text }, ({ sessions }, { secret, answer }) =>
    sessions.finishSignIn(secret, answer),
  ),
};

const PRIVATE = {
  sign_out: needs(undefined, {}, ({ sessions, session }) => sessions.end(session)),
  pulse: needs(undefined, {}, (visit) => ({
    station: visit.owner.following.name,
    caller: visit.caller,
    roles: visit.roles,
    versions: visit.versions.of(visit.visible.own),
    waiting: waitingFor(visit).map(({ id }) => id),
  })),
  calls: needs(
    undefined,
    {
      caller: optional(text),
      plugin: optional(text),
      state: optional(oneOf(...CALL_STATES)),
      since: optional(time),
      until: optional(time),
      before: optional(text),
    },
    ({ query, visible }, filter) => {
      const since = [filter.since, visible.since].filter(text).sort().at(-1);
      return query('calls', { ...filter, own: visible.own, since });
    },
  ),
  call: needs(undefined, { id: text }, ({ query, visible }, { id }) => query('call', { id, ...visible })),
  waiting_call: needs(undefined, { id: text }, (visit, { id }) => {
    const call = waitingFor(visit).find((one) => one.id === id);
    return call ? { ...call, may_approve: mayApprove(visit, call) } : null;
  }),

  overview: needs('view', {}, ({ query, versions }) => query('overview', { version: versions.station })),
  activity: needs('view', { span: optional(oneOf('hour', 'day', 'month')) }, ({ query }, request) =>
    query('activity', request),
  ),
  plugins: needs('view', { search: text, only_not_ready: flag, offset: whole }, ({ query, versions }, request) =>
    query('plugins', { ...request, version: versions.station }),
  ),
  plugin: needs('view', { id: text }, ({ query, versions }, { id }) =>
    query('plugin', { id, version: versions.station }),
  ),
  usage: needs('view', { plugin: text }, ({ query }, request) => query('usage', request)),
  history: needs('view', { before: optional(whole) }, ({ query }, request) => query('history', request)),
  commits: needs(
    'view',
    { after: nullable(commitId), fallback: nullable(commitId), last: commitId },
    ({ query }, request) => query('commits', request),
  ),
  copies: needs('view', {}, ({ query }) => query('copies', {})),
  copy: needs('view', { name: text }, ({ query }, request) => query('copy', request)),
  fleet: needs('view', {}, ({ query }) => query('fleet', {})),

  decide: needs('approve', { decision: oneOf('approve', 'deny'), id: text, why }, (visit, request) => {
    if (request.decision === 'approve' && !mayApprove(visit, visit.owner.station.approvals.get(request.id)))
      throw new StationError('role_missing', 'this is your own call, and station.yaml does not let you approve those', {
        hint: 'ask another approver',
      });
    return visit.ask('decide', request);
  }),

  revoke: needs('operate', { plugin: text, why }, ({ ask }, request) => ask('revoke', request)),
  restore: needs('operate', { plugin: text, why }, ({ ask }, request) => ask('restore', request)),
  suspend: needs('operate', { why }, ({ ask }, request) => ask('suspend', request)),
  resume: needs('operate', { why }, ({ ask }, request) => ask('resume', request)),
  cancel: needs('operate', { id: text, why }, ({ ask }, request) => ask('cancel', request)),
  retry: needs('operate', { plugin: text, why }, async ({ ask }, request) => {
    const { plugins } = await ask('retry', request);
    return plugins.find(({ id }) => id === request.plugin)?.state ?? 'removed';
  }),
  undo: needs('operate', { invocation: text, why: optional(reason) }, ({ ask }, request) =>
    ask('undo', { ...request, dry_run: false, force: false }),
  ),
  apply_copy: needs('operate', REVIEWED, ({ ask }, request) => ask('allocation_apply', request)),
  drop_copy: needs('operate', REVIEWED, ({ ask }, request) => ask('allocation_drop', request)),
  draw_view: needs('operate', { plugin: text }, ({ drawings, caller }, { plugin }) => drawings.draw(caller, plugin)),
  check_view: needs('operate', { drawing: text }, ({ drawings }, { drawing }) => drawings.require(drawing).generation),
  act_in_view: needs(
    'operate',
    { drawing: text, action: text, input: mapping },
    async ({ drawings, caller }, { drawing, action, input }) => {
      const { id, error } = await drawings.act(caller, drawing, action, input);
      return { id, error };
    },
  ),
};

export type Endpoints = typeof PUBLIC & typeof PRIVATE;

function visitOf(deps: UiDeps, visitor: Visitor): Visit {
  const { ownerServer, readers } = deps;
  const [{ owner }, caller] = [ownerServer, callerOf(visitor)];
  const since = owner.ledger.userRealm.get()?.since ?? undefined;
  return {
    ...deps,
    ...visitor,
    owner,
    caller,
    visible: visitor.roles.includes('view') ? {} : { own: caller, since },
    ask: ((name, request) => ownerServer.ask(name, request, contextOf(visitor.asker))) as Ask,
    query: readers.for(caller),
  };
}

export async function answerRequest(
  deps: UiDeps,
  name: string,
  authorization: string | undefined,
  given: unknown,
): Promise<unknown> {
  const invalid = (what: string): StationError =>
    new StationError('usage', `the request ${clip(name, 80)} ${what}`, { hint: 'reload the page' });
  if (deps.ownerServer.leaving) throw new StationError('owner_leaving', 'the daemon is shutting down');
  if (Object.hasOwn(PUBLIC, name)) {
    const found: Endpoint<UiDeps, unknown, unknown> = PUBLIC[name as keyof typeof PUBLIC];
    return found.answer(deps, readFields(found.fields, given, invalid));
  }
  const visitor = deps.sessions.visitor(authorization);
  if (!Object.hasOwn(PRIVATE, name)) throw invalid('is none that the page makes');
  const found: Endpoint<Visit, unknown, unknown> & { role: Role | undefined } = PRIVATE[name as keyof typeof PRIVATE];
  if (found.role && !visitor.roles.includes(found.role))
    throw new StationError('role_missing', `station.yaml does not let ${visitor.asker.name} ${found.role}`);
  return found.answer(visitOf(deps, visitor), readFields(found.fields, given, invalid));
}
