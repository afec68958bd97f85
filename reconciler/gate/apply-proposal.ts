// R8. Prove, then switch. Only this file publishes, and a failure at any step leaves the old state whole and serving.
import { outlasts, unlessAborted } from '../../schemas/abort.js';
import { nextAfter, type Problem, problem, StationError, wasStopped } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Move } from '../../station/registry/registry.js';
import type { Refusal } from '../ledger/verdicts.js';
import { documentObjections } from '../plan/admission.js';
import { keepsGeneration } from '../plan/changes.js';
import { type PreparedChange, installsCold, type Objections } from '../plan/proposal.js';
import type { GateContext, Head } from './context.js';
import { decide } from './decide.js';
import { dryRun, needsDryRun } from './dry-run.js';
import { onProbation, recordLanding } from './outcome.js';
import { pauses } from './pause.js';
import { forEachChange, judged, unjudged } from './steps.js';
import type { Switch } from './switches.js';
import type { Verified } from './verify-proposal.js';

function smokeProblem(command: string, error: Problem): Problem {
  if (nextAfter(error) === 'wait') return error;
  if (wasStopped(error)) return problem('pass_stopped', `its smoke test was stopped: ${error.message}`);
  return problem('smoke_failed', `the smoke test ${command} failed, so the install was rolled back: ${error.message}`);
}

class Application {
  /** The changes that replace a generation or a grant. A recheck replaces neither. */
  readonly #moving: PreparedChange[];
  /** Those that were installed for a smoke test. */
  readonly #generations = new Map<PreparedChange, number>();

  constructor(
    private readonly gate: GateContext,
    private readonly verified: Verified,
  ) {
    this.#moving = verified.proposal.preparedChanges.filter(({ action }) => action !== 'recheck');
  }

  async run(): Promise<Refusal | undefined> {
    const { station, signal, leaveSlot } = this.gate;
    const cold = this.#moving.filter(installsCold).map(({ plugin }) => plugin);
    const passed = this.verified.reports.every(({ verdict }) => verdict === 'passed');
    if (passed && cold.length === 0 && !this.#moving.some(({ manifest }) => manifest.smoke)) {
      // Only the switch is left, which makes the decision itself. Unless it needs a dry run, which can be slow, it waits for others.
      const waits = !needsDryRun(station, this.verified.proposal);
      if (waits) leaveSlot();
      return this.#switch(waits);
    }
    const { head } = await this.gate.currentRound();
    return (
      this.#decide(head) ??
      station.leases.paused(cold, async (drained) => {
        const refusal = await this.#refusalWhile(drained);
        if (refusal) return refusal;
        const { objections } = await forEachChange(this.#moving, signal, (prepared) => this.#smokeTest(prepared));
        return this.#refusal(objections) ?? this.#switch(false);
      })
    );
  }

  /** Calls queue while the old generation drains, so a suspension that comes meanwhile must not wait for that. */
  async #refusalWhile(drained: Promise<unknown>): Promise<Refusal | undefined> {
    const over = unlessAborted(drained, this.gate.signal);
    while (await outlasts(over, LIMITS.drain_check_ms)) {
      const refusal = this.#decide((await this.gate.currentRound()).head);
      if (refusal) return refusal;
    }
    return undefined;
  }

  #refusal(objections: Objections): Refusal | undefined {
    return objections.size > 0
      ? judged(this.gate, this.verified.proposal, this.verified.reports, objections)
      : undefined;
  }

  #decide({ config }: Head): Refusal | undefined {
    const { station, ledger } = this.gate;
    const { registry, environments } = station;
    const { proposal, reports } = this.verified;
    const decision = decide(
      proposal,
      reports,
      (plugin) => registry.serving(plugin),
      (id) => environments.get(id),
    );
    return this.#refusal(new Map([...pauses(proposal, config, registry, ledger), ...decision]));
  }

  /** Adds the change's generation, once, where no route leads yet. */
  #install(prepared: PreparedChange): number {
    const { manifest, before, receipt } = prepared;
    const description = this.verified.descriptions.get(prepared) ?? { api_version: 1, commands: [] };
    const kept = this.#generations.get(prepared) ?? (keepsGeneration(prepared) ? before?.generation : undefined);
    return kept ?? this.gate.station.registry.install(manifest, description, receipt);
  }

  /** Without a `smoke` call the test is describe, which admission has run, and the install can wait for the switch. */
  async #smokeTest(prepared: PreparedChange): Promise<void> {
    const { manifest, grant } = prepared;
    if (!manifest.smoke) return;
    const { commit } = (await this.gate.currentRound()).head;
    const generation = this.#install(prepared);
    this.#generations.set(prepared, generation);
    const binding = { manifest, grant, generation, policy_revision: null, commit };
    const { error } = await this.gate.station.probe(binding, {
      ...manifest.smoke,
      caller: 'gate',
      signal: this.gate.signal,
    });
    if (error) throw StationError.from(smokeProblem(manifest.smoke.command, error));
  }

  async #switch(waits: boolean): Promise<Refusal | undefined> {
    const { station, signal, currentRound, switches, emit } = this.gate;
    const { proposal, descriptions } = this.verified;
    const own: Switch = {
      signal,
      currentRound,
      needsDryRun: () => needsDryRun(station, proposal),
      dryRun: ({ config }) => dryRun(station, config, proposal, descriptions),
      make: (head, broken) => this.#makeSwitch(head, broken),
    };
    const refusal = await switches.run(own, waits);
    if (refusal) return refusal;
    for (const { plugin } of onProbation(station.registry, proposal)) emit({ type: 'probation', plugin });
    return undefined;
  }

  /** Other proposals and commits may have come since this one was verified, so everything is checked again. */
  #makeSwitch(head: Head, broken: Objections): Refusal | undefined {
    const { station, ledger } = this.gate;
    const { proposal, reports } = this.verified;
    const conflicts = new Map([
      ...broken,
      ...documentObjections(station.registry, head.config, [...proposal.preparedChanges, ...proposal.removals]),
    ]);
    const refusal = conflicts.size > 0 ? unjudged(conflicts, broken) : this.#decide(head);
    if (refusal) return refusal;
    const moves = this.#moving.map((prepared): Move => ({
      plugin: prepared.plugin,
      to: { generation: this.#install(prepared), grant: prepared.grant },
    }));
    station.registry.switch([...proposal.removals.map(({ plugin }) => ({ plugin })), ...moves], head.commit);
    for (const { id, after } of proposal.environments) station.environments.set(id, after);
    recordLanding(station.registry, ledger, head, proposal, reports);
    return undefined;
  }
}

/** Decides (R7), smoke-tests and switches. Gives the refusal, unless the proposal landed. */
export async function applyProposal(gate: GateContext, verified: Verified | Refusal): Promise<Refusal | undefined> {
  return 'objections' in verified ? verified : new Application(gate, verified).run();
}
