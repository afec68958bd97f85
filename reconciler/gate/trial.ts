// R8. Prove, then switch. This is one proposal's way through the gate, and a failure at any step leaves the old state
// whole and serving.
import { unlessAborted } from '../../schemas/abort.js';
import type { Description } from '../../schemas/documents.js';
import { nextAfter, problem, StationError, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { label } from '../../station/registry/admission.js';
import type { Move } from '../../station/registry/registry.js';
import type { Station } from '../../station/station.js';
import type { Ledger } from '../ledger/ledger.js';
import { judgesProblem } from '../plan/admission.js';
import { benches, keepsGeneration } from '../plan/changes.js';
import { approvalKey, seats } from '../plan/judges.js';
import type { Batch } from '../plan/plan.js';
import { inputsHash, installsCold, type Entrant, type Proposal } from '../plan/proposal.js';
import type { Report } from '../verify/report.js';
import { verify } from '../verify/verify.js';
import { byPlugin, decide, type Objections } from './decide.js';
import { dryRun } from './dry-run.js';
import { switchEnvironment } from './environment-outcome.js';
import type { Head, Intake } from './intake.js';
import { recordLanding, type Refusal } from './outcome.js';
import { pauses } from './pause.js';

export interface Court {
  station: Station;
  ledger: Ledger;
  head: Head;
  intake: Intake;
  progress(message: string): void;
}

/** A proposal that has been admitted and verified, with whatever its verifiers said. */
interface Heard {
  proposal: Proposal;
  descriptions: Map<Entrant, Description>;
  reports: Report[];
}

/** What documents, files or other plugins get wrong is cheap to find again, so it is not kept as a verdict. */
function unjudged(objections: Objections): Refusal {
  return { objections, reports: [], proposal_hash: null };
}

export class Trial {
  readonly #stop = new AbortController();
  readonly signal = this.#stop.signal;
  /** It changes nothing that serves, so it may run while older proposals have their turn. */
  readonly hearing: Promise<Heard | Refusal>;

  constructor(
    private readonly court: Court,
    readonly batch: Batch,
  ) {
    this.hearing = this.#hear();
    this.hearing.catch(() => {});
  }

  stop(reason: StationError): void {
    this.#stop.abort(reason);
  }

  /** Takes its turn, and gives the refusal unless it landed. `stale` says that others have landed since its hearing began. */
  async conclude(stale: boolean): Promise<Refusal | undefined> {
    const early = await this.hearing;
    const heard = stale && 'objections' in early && early.proposal_hash === null ? await this.#hear() : early;
    if ('objections' in heard) return heard;
    const { station, head, intake } = this.court;
    const company = stale
      ? new Map([
          ...(await dryRun(station, head.config, heard.proposal, heard.descriptions)),
          ...intake.checkDocuments(this.batch.changes),
        ])
      : undefined;
    if (company?.size) return unjudged(company);
    const objections = await this.#land(heard);
    return objections.size > 0 ? this.#verdict(heard, objections) : undefined;
  }

  async #hear(): Promise<Heard | Refusal> {
    const { station, ledger, head, intake } = this.court;
    const proposal = await intake.freeze(this.batch);
    if (proposal instanceof Map) return unjudged(proposal);
    // R9. A verdict is final, an outage is not.
    const standing = ledger.verdicts.rejection(inputsHash(proposal)) ?? ledger.verdicts.condemnation(proposal);
    if (standing) return standing;
    const paused = pauses(proposal, head.config, station.registry, ledger);
    if (paused.size > 0) return unjudged(paused);

    const admitted = await this.#each(proposal, ({ manifest, grant }) => station.admit(manifest, grant, this.signal));
    if (admitted.objections.size > 0) return this.#verdict({ proposal, reports: [] }, admitted.objections);
    const broken = await dryRun(station, head.config, proposal, admitted.results);
    if (broken.size > 0) return unjudged(broken);
    const reports = await this.#each(proposal, (entrant) => this.#reportsOn(entrant, proposal.hash));
    if (reports.objections.size > 0) return unjudged(reports.objections);
    return { proposal, descriptions: admitted.results, reports: [...reports.results.values()].flat() };
  }

  #verdict({ proposal, reports }: Omit<Heard, 'descriptions'>, objections: Objections): Refusal {
    const { station, ledger } = this.court;
    const refusal = { objections, reports, proposal_hash: proposal.hash };
    // Work that was stopped has judged nothing.
    this.signal.throwIfAborted();
    station.store.transaction(() => ledger.verdicts.reject(inputsHash(proposal), proposal, refusal));
    return refusal;
  }

  /** Gives no objections if the proposal landed. */
  async #land({ proposal, descriptions, reports }: Heard): Promise<Objections> {
    const { station, ledger, head } = this.court;
    const { registry, leases, store } = station;
    const objectionsNow = (): Objections =>
      new Map([
        ...pauses(proposal, head.config, registry, ledger),
        ...decide(proposal, reports, (plugin) => registry.serving(plugin)),
      ]);
    const verdict = objectionsNow();
    if (verdict.size > 0) return verdict;

    const generations = new Map<Entrant, number>();
    const install = (entrant: Entrant): number => {
      const { manifest, before, receipt } = entrant;
      const kept = generations.get(entrant) ?? (keepsGeneration(entrant) ? before?.generation : undefined);
      const generation =
        kept ?? registry.install(manifest, descriptions.get(entrant) ?? { api_version: 1, commands: [] }, receipt);
      generations.set(entrant, generation);
      return generation;
    };
    // A recheck moves nothing.
    const moving = proposal.entrants.filter(({ action }) => action !== 'recheck');
    return leases.paused(
      moving.filter(installsCold).map(({ plugin }) => plugin),
      async (drained) => {
        await unlessAborted(drained, this.signal);
        const { objections } = await this.#each({ entrants: moving }, (entrant) => this.#smoke(entrant, install));
        if (objections.size > 0) return objections;

        return store.transaction(() => {
          // The smoke tests took time, so the decision is made again where nothing can come between it and the switch.
          this.signal.throwIfAborted();
          const late = objectionsNow();
          if (late.size > 0) return late;
          const moves = moving.map((entrant): Move => ({
            plugin: entrant.plugin,
            to: { generation: install(entrant), grant: entrant.grant },
          }));
          registry.switch([...proposal.removals.map(({ plugin }) => ({ plugin })), ...moves], head.commit);
          recordLanding(ledger, head, proposal, byPlugin(reports), (plugin) => registry.serving(plugin));
          for (const change of proposal.environments)
            switchEnvironment(station, ledger, change, head.commit, proposal.hash);
          return late;
        });
      },
    );
  }

  /** Runs `step` on every entrant, a few at a time, so that one refusal names all that is wrong. */
  async #each<Result>(
    { entrants }: Pick<Proposal, 'entrants'>,
    step: (entrant: Entrant) => Promise<Result>,
  ): Promise<{ results: Map<Entrant, Result>; objections: Objections }> {
    const outcomes = new Map<Entrant, PromiseSettledResult<Result> | undefined>(
      entrants.map((entrant) => [entrant, undefined]),
    );
    const queue = entrants.values();
    const work = async (): Promise<void> => {
      for (const entrant of queue)
        if (!this.signal.aborted) outcomes.set(entrant, (await Promise.allSettled([step(entrant)]))[0]);
    };
    await Promise.all(entrants.slice(0, LIMITS.hearings_at_once).map(work));
    this.signal.throwIfAborted();

    const results = new Map<Entrant, Result>();
    const objections: Objections = new Map();
    for (const [entrant, outcome] of outcomes) {
      if (outcome?.status === 'fulfilled') results.set(entrant, outcome.value);
      else if (!(outcome?.reason instanceof StationError)) throw outcome?.reason;
      else
        objections.set(entrant.plugin, {
          ...outcome.reason.problem,
          message: `${label(entrant.manifest)}: ${outcome.reason.message}`,
        });
    }
    return { results, objections };
  }

  async #reportsOn(entrant: Entrant, proposal_hash: string): Promise<Report[]> {
    const { station, ledger, head } = this.court;
    const { manifest, grant } = entrant;
    if (entrant.approved_in)
      return ledger.verdicts.approval(approvalKey(manifest, grant, entrant.judges))?.reports ?? [];
    const reports: Report[] = [];
    for (const judges of benches(entrant).filter((bench) => !judgesProblem(manifest, bench))) {
      for (const seat of seats(judges, manifest)) {
        this.signal.throwIfAborted();
        this.court.progress(`verifying ${label(manifest)}: ${seat.verifier.id}`);
        reports.push(await verify(station, head.tree, { proposal_hash, entrant, judges, ...seat }, this.signal));
      }
    }
    return reports;
  }

  /**
   * Installs the entrant where no route leads yet, and makes its `smoke` call there. Without one the test is describe,
   * which admission has run on the stored bytes, and the install can wait for the switch.
   */
  async #smoke(entrant: Entrant, install: (entrant: Entrant) => number): Promise<void> {
    const { manifest, grant } = entrant;
    const { smoke } = manifest;
    if (!smoke) return;
    const { allocations, invoker } = this.court.station;
    const binding = {
      manifest,
      grant,
      generation: install(entrant),
      policy_revision: null,
      commit: this.court.head.commit,
    };
    const request = { ...smoke, caller: 'gate', signal: this.signal };
    const { error } = await allocations.withScratch(
      [],
      ({ name }) => invoker.start(binding, { ...request, allocation: name }, 'probe').ended,
    );
    if (error) throw StationError.from(smokeProblem(smoke.command, error));
  }
}

function smokeProblem(command: string, error: Problem): Problem {
  if (nextAfter(error) === 'wait') return error;
  if (error.code === 'cancelled' || error.code === 'plugin_revoked')
    return problem('pass_stopped', `its smoke test was stopped: ${error.message}`);
  return problem('smoke_failed', `the smoke test ${command} failed, so the install was rolled back: ${error.message}`);
}
