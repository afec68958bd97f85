// Passes, and the operator's actions.
import type { PassReport } from '../../../reconciler/reconciler.js';
import { problemOf, StationError } from '../../../schemas/errors.js';
import { flag, nullable, oneOf, optional, text, whole } from '../../../schemas/guards.js';
import { inUse, unmetNeeds } from '../../../station/needs.js';
import { SHARES } from '../../home/reserve.js';
import { collect } from '../gc/collect.js';
import { type OperationContext, operatorOf } from '../context.js';
import type { Owner } from '../owner.js';
import { absolutePath, action, operation } from './define.js';

const DEFAULT_KEEP_DAYS = 30;

const why = nullable(text);

/** Runs a pass, and warns the requester if its commit status could not be set. */
async function pass({ passes, commitStatus }: Owner, context: OperationContext): Promise<PassReport> {
  const report = await passes.request(context);
  const fault = await commitStatus.settled();
  if (fault) context.emit({ type: 'commit_status_failed', problem: problemOf(fault) });
  return report;
}

export const STATION_OPERATIONS = {
  reconcile: operation({}, (owner, _request, context) => {
    owner.station.remoteChecks.expire();
    return pass(owner, context);
  }),
  accept: operation({ commit: text, why }, async (owner, request, context) => {
    await (await owner.reconciler()).branch.accept(request.commit, { by: operatorOf(context), why: request.why });
    return pass(owner, context);
  }),
  retry: operation({ plugin: nullable(text), why }, async (owner, request, context) => {
    const attribution = { by: operatorOf(context), why: request.why };
    await owner.passes.between(async () => owner.actions.retry(request.plugin, attribution));
    return pass(owner, context);
  }),
  revoke: action({ plugin: text }, async ({ actions }, { plugin }, by) => ({
    calls_ended: await actions.revoke(plugin, by),
  })),
  restore: action({ plugin: text }, ({ actions }, { plugin }, by) => actions.restore(plugin, by)),
  suspend: action({}, ({ actions }, _request, by) => actions.suspend(by)),
  resume: action({}, ({ actions }, _request, by) => actions.resume(by)),
  cancel: action({ id: text }, async ({ actions }, { id }, by) => ({ id: await actions.cancel(id, by) })),
  decide: action({ decision: oneOf('approve', 'deny'), id: text }, ({ actions }, { decision, id }, by) => ({
    id: actions.decide(decision, id, by),
  })),
  unmet_needs: operation({}, ({ station }) => unmetNeeds(inUse(station.store), station.ports)),
  approvals: operation({}, ({ station }) => station.approvals.list()),
  ui_link: operation({}, ({ uiLink }, _request, { asker }) => {
    if (!uiLink)
      throw new StationError('ui_unavailable', 'the web page needs the daemon, and none runs in this home', {
        hint: 'start `station serve` first',
      });
    return uiLink(asker);
  }),

  forge_set: operation(
    {
      kind: text,
      api: optional(text),
      repo: optional(text),
      token_env: optional(text),
      token_file: optional(absolutePath),
    },
    ({ commitStatus, station }, request) => {
      station.secretFiles.add([request.token_file]);
      return commitStatus.set(request);
    },
  ),
  forge_unset: operation({}, ({ commitStatus }) => commitStatus.unset()),
  /** Without `keep_days`, it goes by the station's retention, if there is one. */
  gc: operation({ dry_run: flag, keep_days: optional(whole) }, async (owner, { dry_run, keep_days }, { signal }) => {
    const retention = keep_days === undefined ? owner.ledger.retention.get() : undefined;
    const days = keep_days ?? DEFAULT_KEEP_DAYS;
    const keep = retention ?? { data_days: days, record_days: days };
    const removed = await collect(owner, keep, { dry_run, now: Date.now(), share: SHARES.gc, signal });
    return { keep_days: keep.record_days, retention, removed };
  }),
};
