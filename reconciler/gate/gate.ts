// R8. Prove, then switch. Only the gate publishes, and a failure at any step leaves the old state whole and serving.
import { unlessAborted } from '../../schemas/abort.js';
import { short } from '../../schemas/digest.js';
import type { Description } from '../../schemas/documents.js';
import { nextAfter, problem, problemOf, StationError, type Problem } from '../../schemas/errors.js';
import { label } from '../../station/registry/admission.js';
import type { Move } from '../../station/registry/registry.js';
import type { Station } from '../../station/station.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Loaded } from '../load/config.js';
import { judgesProblem } from '../plan/admission.js';
import { benches, isCandidate, keepsGeneration } from '../plan/changes.js';
import { approvalKey, seats } from '../plan/judges.js';
import { isOutdated } from '../plan/outdated.js';
import type { Batch } from '../plan/plan.js';
import { inputsHash, installsCold, type Entrant, type Proposal } from '../plan/proposal.js';
import type { Report } from '../verify/report.js';
import { verify } from '../verify/verify.js';
import { byPlugin, decide, type Objections } from './decide.js';
import { dryRun } from './dry-run.js';
import { switchEnvironment } from './environment-outcome.js';
import { Intake, type Head } from './intake.js';
import { recordCancel, recordLanding, recordRefusal, type Refusal } from './outcome.js';
import { pauses } from './pause.js';

export interface Watch {
  signal: AbortSignal;
  progress(message: string): void;
}

/** The gate for one pass. It takes one proposal at a time. */
export class Gate {
  readonly #intake: Intake;
  #batch: Batch | undefined;
  #stop = new AbortController();

  constructor(
    private readonly station: Station,
    private readonly ledger: Ledger,
    private readonly head: Head,
    private readonly watch: Watch,
  ) {
    this.#intake = new Intake(station, ledger.verdicts, head);
  }

  /** Takes one proposal to its outcome, writes that in the ledger, and says whether it landed. */
  async settle(batch: Batch): Promise<boolean> {
    const { station, ledger, head, watch } = this;
    const stop = (): void => this.#stop.abort(new StationError('pass_stopped', 'the pass was stopped'));
    const { changes } = batch;
    [this.#batch, this.#stop] = [batch, new AbortController()];
    watch.signal.addEventListener('abort', stop);
    try {
      const refusal = await this.#judge(batch);
      if (refusal) recordRefusal(ledger, head, batch, refusal);
      return !refusal;
    } catch (error) {
      if (!this.#stop.signal.aborted) throw error;
      recordCancel(ledger, head, changes, problemOf(this.#stop.signal.reason));
      return false;
    } finally {
      this.#batch = undefined;
      watch.signal.removeEventListener('abort', stop);
      for (const change of changes) {
        if (change.before) station.leases.retire(change.before.manifest);
        if (isCandidate(change)) station.leases.retire(change.manifest);
      }
    }
  }

  /** Without `loaded` the commit is not trusted, and has only taken something away. */
  stopIfOutdated(commit: string, loaded: Loaded | null): void {
    if (this.#batch && (!loaded || isOutdated(this.#batch, loaded)))
      this.#stop.abort(new StationError('superseded', `${short(commit)} superseded it`));
  }

  async #judge(batch: Batch): Promise<Refusal | undefined> {
    const { verdicts } = this.ledger;
    const proposal = await this.#intake.freeze(batch);
    // What the documents or files get wrong is cheap to find again, so only later refusals are kept as verdicts.
    if (proposal instanceof Map) return { objections: proposal, reports: [], proposal_hash: null };

    // R9. A verdict is final, an outage is not.
    const inputs = inputsHash(proposal);
    const standing = verdicts.rejection(inputs) ?? verdicts.condemnation(proposal);
    if (standing) return standing;
    const refusal = await this.#attempt(proposal);
    // Whether an environment resolves also depends on plugins outside the proposal, so that refusal is no verdict either.
    if (!refusal?.proposal_hash) return refusal;
    // Work that was stopped has judged nothing.
    this.#stop.signal.throwIfAborted();
    this.station.store.transaction(() => verdicts.reject(inputs, proposal, refusal));
    return refusal;
  }

  /** Undefined if the proposal landed. */
  async #attempt(proposal: Proposal): Promise<Refusal | undefined> {
    const { station, ledger, head } = this;
    const { registry, leases, store } = station;
    const { signal } = this.#stop;
    const reports: Report[] = [];
    const refusal = (objections: Objections): Refusal => ({ objections, reports, proposal_hash: proposal.hash });
    const pausesNow = (): Objections => pauses(proposal, head.config, registry, ledger);
    const objectionsNow = (): Objections =>
      new Map([...pausesNow(), ...decide(proposal, reports, (plugin) => registry.serving(plugin))]);

    const paused = pausesNow();
    if (paused.size > 0) return refusal(paused);
    const admitted = await this.#each(proposal, ({ manifest, grant }) => station.admit(manifest, grant, signal));
    if (admitted.objections.size > 0) return refusal(admitted.objections);
    const broken = await dryRun(station, head.config, proposal, admitted.results);
    if (broken.size > 0) return { ...refusal(broken), proposal_hash: null };

    for (const entrant of proposal.entrants) reports.push(...(await this.#reportsOn(entrant, proposal.hash)));
    const verdict = objectionsNow();
    if (verdict.size > 0) return refusal(verdict);

    const cold = proposal.entrants.filter(installsCold).map(({ plugin }) => plugin);
    return leases.paused(cold, async (drained) => {
      await unlessAborted(drained, signal);
      const proven = await this.#each(proposal, (entrant) => this.#prove(entrant, admitted.results.get(entrant)));
      if (proven.objections.size > 0) return refusal(proven.objections);

      return store.transaction(() => {
        // The smoke tests took time, so the decision is made again where nothing can come between it and the switch.
        signal.throwIfAborted();
        const late = objectionsNow();
        if (late.size > 0) return refusal(late);
        registry.switch(
          [...proposal.removals.map(({ plugin }) => ({ plugin })), ...[...proven.results.values()].flat()],
          head.commit,
        );
        recordLanding(ledger, head, proposal, byPlugin(reports), (plugin) => registry.serving(plugin));
        for (const change of proposal.environments)
          switchEnvironment(station, ledger, change, head.commit, proposal.hash);
        return undefined;
      });
    });
  }

  /** Runs `step` on every entrant, so that one refusal names all that is wrong. */
  async #each<Result>(
    proposal: Proposal,
    step: (entrant: Entrant) => Promise<Result>,
  ): Promise<{ results: Map<Entrant, Result>; objections: Objections }> {
    const results = new Map<Entrant, Result>();
    const objections: Objections = new Map();
    for (const entrant of proposal.entrants) {
      this.#stop.signal.throwIfAborted();
      try {
        results.set(entrant, await step(entrant));
      } catch (error) {
        if (!(error instanceof StationError)) throw error;
        objections.set(entrant.plugin, { ...error.problem, message: `${label(entrant.manifest)}: ${error.message}` });
      }
    }
    return { results, objections };
  }

  async #reportsOn(entrant: Entrant, proposal_hash: string): Promise<Report[]> {
    const { manifest, grant } = entrant;
    const { signal } = this.#stop;
    if (entrant.approved_in)
      return this.ledger.verdicts.approval(approvalKey(manifest, grant, entrant.judges))?.reports ?? [];
    const reports: Report[] = [];
    for (const judges of benches(entrant).filter((bench) => !judgesProblem(manifest, bench))) {
      for (const seat of seats(judges, manifest)) {
        signal.throwIfAborted();
        this.watch.progress(`verifying ${label(manifest)}: ${seat.verifier.id}`);
        reports.push(await verify(this.station, this.head.tree, { proposal_hash, entrant, judges, ...seat }, signal));
      }
    }
    return reports;
  }

  /** Installs the entrant where no route leads yet, and smoke-tests it there. A recheck moves nothing. */
  async #prove(entrant: Entrant, description: Description | undefined): Promise<Move[]> {
    const { plugin, manifest, grant, before, receipt } = entrant;
    if (entrant.action === 'recheck' || !description) return [];
    const generation =
      before && keepsGeneration(entrant)
        ? before.generation
        : this.station.registry.install(manifest, description, receipt);
    const failure = await this.#smoke(entrant, generation);
    if (failure) throw StationError.from(failure);
    return [{ plugin, to: { generation, grant } }];
  }

  /** Without a `smoke` call in the manifest, the test is describe, which admission has just run on the stored bytes. */
  async #smoke({ manifest, grant }: Entrant, generation: number): Promise<Problem | undefined> {
    const { smoke } = manifest;
    if (!smoke) return undefined;
    const { allocations, invoker } = this.station;
    const binding = { manifest, grant, generation, policy_revision: null, commit: this.head.commit };
    const request = { ...smoke, caller: 'gate', signal: this.#stop.signal };
    const { error } = await allocations.withScratch(
      [],
      ({ name }) => invoker.start(binding, { ...request, allocation: name }, 'probe').ended,
    );
    if (!error || nextAfter(error) === 'wait') return error ?? undefined;
    if (error.code === 'cancelled' || error.code === 'plugin_revoked')
      return problem('pass_stopped', `its smoke test was stopped: ${error.message}`);
    return problem(
      'smoke_failed',
      `the smoke test ${smoke.command} failed, so the install was rolled back: ${error.message}`,
    );
  }
}
