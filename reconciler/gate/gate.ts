// R8. Prove, then switch. Only the gate publishes, and a failure at any step leaves the old state whole and serving.
import type { Description } from '../../schemas/documents.js';
import { nextAfter, problem, StationError, type Problem } from '../../schemas/errors.js';
import { label } from '../../station/registry/admission.js';
import type { Move } from '../../station/registry/registry.js';
import type { Station } from '../../station/station.js';
import type { Ledger } from '../ledger/ledger.js';
import { judgesProblem } from '../plan/admission.js';
import { benches, keepsGeneration, type Change } from '../plan/changes.js';
import { approvalKey, seats } from '../plan/judges.js';
import { inputsHash, type Entrant, type Proposal } from '../plan/proposal.js';
import type { Report } from '../verify/report.js';
import { verify } from '../verify/verify.js';
import { byPlugin, decide, type Objections } from './decide.js';
import { Intake, type Head } from './intake.js';
import { recordLanding, recordRefusal, type Refusal } from './outcome.js';

export interface Watch {
  signal: AbortSignal;
  progress(message: string): void;
}

/** The gate for one pass. */
export class Gate {
  readonly #intake: Intake;

  constructor(
    private readonly station: Station,
    private readonly ledger: Ledger,
    private readonly head: Head,
    private readonly watch: Watch,
  ) {
    this.#intake = new Intake(station, ledger.verdicts, head);
  }

  /** Takes one proposal to its outcome, writes that in the ledger, and says whether it landed. */
  async settle(changes: Change[]): Promise<boolean> {
    const refusal = await this.#judge(changes);
    if (refusal) recordRefusal(this.ledger, this.head, changes, refusal);
    return !refusal;
  }

  async #judge(changes: Change[]): Promise<Refusal | undefined> {
    const { verdicts } = this.ledger;
    const proposal = await this.#intake.freeze(changes);
    // What the documents or files get wrong is cheap to find again, so only later refusals are kept as verdicts.
    if (proposal instanceof Map) return { objections: proposal, reports: [], proposal_hash: null };

    // R9. A verdict is final, an outage is not.
    const inputs = inputsHash(proposal);
    const standing = verdicts.rejection(inputs);
    if (standing) return standing;
    const refusal = await this.#attempt(proposal);
    if (refusal && !this.watch.signal.aborted)
      this.station.store.transaction(() => verdicts.reject(inputs, proposal, refusal));
    return refusal;
  }

  /** Undefined if the proposal landed. */
  async #attempt(proposal: Proposal): Promise<Refusal | undefined> {
    const { registry, store } = this.station;
    const reports: Report[] = [];
    const refusal = (objections: Objections): Refusal => ({ objections, reports, proposal_hash: proposal.hash });
    const objectionsNow = (): Objections => decide(proposal, reports, (plugin) => registry.serving(plugin));

    const admitted = await this.#each(proposal, ({ manifest, grant }) =>
      this.station.admit(manifest, grant, this.watch.signal),
    );
    if (admitted.objections.size > 0) return refusal(admitted.objections);

    for (const entrant of proposal.entrants) reports.push(...(await this.#reportsOn(entrant, proposal.hash)));
    const verdict = objectionsNow();
    if (verdict.size > 0) return refusal(verdict);

    const proven = await this.#each(proposal, (entrant) => this.#prove(entrant, admitted.results.get(entrant)));
    if (proven.objections.size > 0) return refusal(proven.objections);

    return store.transaction(() => {
      // The smoke tests took time, so the decision is made again where nothing can come between it and the switch.
      const late = objectionsNow();
      if (late.size > 0) return refusal(late);
      const moves = [...proposal.removals.map(({ plugin }) => ({ plugin })), ...[...proven.results.values()].flat()];
      registry.switch(moves, this.head.commit);
      recordLanding(this.ledger, this.head, proposal, byPlugin(reports), (plugin) => registry.serving(plugin));
      return undefined;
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
    if (entrant.approved_in)
      return this.ledger.verdicts.approval(approvalKey(manifest, grant, entrant.judges))?.reports ?? [];
    const reports: Report[] = [];
    for (const judges of benches(entrant).filter((bench) => !judgesProblem(manifest, bench))) {
      for (const seat of seats(judges, manifest)) {
        this.watch.progress(`verifying ${label(manifest)}: ${seat.verifier.id}`);
        reports.push(
          await verify(this.station, this.head.tree, { proposal_hash, entrant, judges, ...seat }, this.watch.signal),
        );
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
    const { error } = await allocations.withScratch([], ({ name }) =>
      invoker.call(binding, { ...smoke, allocation: name, caller: 'gate', signal: this.watch.signal }, 'probe'),
    );
    if (!error || nextAfter(error) === 'wait') return error ?? undefined;
    const message = `the smoke test ${smoke.command} failed, so the install was rolled back: ${error.message}`;
    return problem('smoke_failed', message);
  }
}
