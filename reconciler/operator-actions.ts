// The operator's actions that need no git. Each is recorded, with who and why, in the transaction that carries it out.
import { StationError } from '../schemas/errors.js';
import type { WaitingCall } from '../station/environment/approvals.js';
import { revokedProblem } from '../station/registry/revocations.js';
import type { Station } from '../station/station.js';
import { byShortId } from '../station/store/short-ids.js';
import { attributed, type Attribution, type OperatorAction } from './ledger/decision.js';
import { requireKnown } from './ledger/known.js';
import type { Ledger } from './ledger/ledger.js';

/** The call's input stays out of the record, which goes to git. */
const targetOf = ({ id, invocation, tool, environment, caller }: WaitingCall): string =>
  `${id} (${tool} in ${environment}, by ${caller}, call ${invocation})`;

export class OperatorActions {
  constructor(
    private readonly station: Station,
    private readonly ledger: Ledger,
    private readonly onAction: (action: OperatorAction) => void,
  ) {}

  /** R9. Sets aside the rejections of one plugin's proposals, or of all. The next pass judges them again. */
  retry(plugin: string | null, who: Attribution): void {
    if (plugin !== null) requireKnown(this.station.store, plugin);
    this.record('retry', plugin, who, () => this.ledger.verdicts.forget(plugin));
  }

  /** R4. Gives the number of running calls that it ended. */
  async revoke(plugin: string, who: Attribution): Promise<number> {
    const { registry, leases } = this.station;
    const running = leases.of([plugin]);
    if (running.length === 0) requireKnown(this.station.store, plugin);
    const serving = registry.serving(plugin);
    const digests = [...(serving ? [serving.manifest.sha256] : []), ...registry.guestArtifacts(plugin)];
    const revocation = { ...who, at: new Date().toISOString(), digests };
    // The calls end first, so that they do even if the disk is full.
    for (const lease of running) lease.end(StationError.from(revokedProblem(plugin, revocation)));
    this.record('revoke', plugin, who, () => registry.revocations.add(plugin, revocation));
    this.station.serverPool.review();
    await Promise.all(running.map(({ ended }) => ended));
    return running.length;
  }

  restore(plugin: string, who: Attribution): void {
    this.record('restore', plugin, who, () => {
      if (!this.station.registry.revocations.lift(plugin))
        throw new StationError('not_revoked', `${plugin} is not revoked on this station`);
    });
  }

  suspend(who: Attribution): void {
    this.record('suspend', null, who, () => this.ledger.suspension.set({ ...who, at: new Date().toISOString() }));
  }

  resume(who: Attribution): void {
    if (this.ledger.suspension.get()) this.record('resume', null, who, () => this.ledger.suspension.clear());
  }

  /** Ends a call that runs or waits for approval, or a run. Gives its whole id. */
  async cancel(given: string, who: Attribution): Promise<string> {
    const { approvals, leases, records, runs, store } = this.station;
    const message = attributed(who, 'cancelled it');
    const waiting = approvals.find(given);
    if (waiting) {
      this.record('cancel', targetOf(waiting), who, () => {});
      approvals.decide(waiting.id, new StationError('cancelled', message, { hint: 'the tool did not run' }));
      return waiting.id;
    }
    const reason = new StationError('cancelled', message);
    const { kind, id } = byShortId(store, given, 'invocation', 'run');
    const ended = (state: string | undefined): string => `the ${kind} ${id} has already ended: it reads ${state}`;
    if (kind === 'run') {
      if (!(await runs.cancel(id, reason)))
        throw new StationError('not_running', ended(runs.log.get(id).state), {
          hint: `\`station runs ${id}\` shows how`,
        });
      return this.record('cancel', id, who, () => id);
    }
    const lease = leases.all().find(({ invocation }) => invocation === id);
    if (!lease) throw new StationError('not_running', ended(records.get(id)?.state));
    lease.end(reason);
    this.record('cancel', id, who, () => {});
    await lease.ended;
    return id;
  }

  /** Gives the approval's whole id. */
  decide(decision: 'approve' | 'deny', given: string, who: Attribution): string {
    const { approvals } = this.station;
    const waiting = approvals.get(given);
    this.record(decision, targetOf(waiting), who, () => {});
    approvals.decide(waiting.id, { decision, ...who });
    return waiting.id;
  }

  /** Carries out `act`, and records it as this action, in one transaction. */
  record<Result>(lever: OperatorAction['lever'], target: string | null, who: Attribution, act: () => Result): Result {
    const result = this.station.store.transaction(() => {
      const acted = act();
      this.ledger.log.add({ lever, target, ...who });
      return acted;
    });
    this.onAction({ lever, target, ...who });
    return result;
  }
}
