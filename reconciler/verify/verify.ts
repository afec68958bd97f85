// K7. Verifiers are plugins with less power: the same runtimes and limits, no workspace, and two services.
import { randomUUID } from 'node:crypto';
import type { Check } from '../../schemas/documents.js';
import { type Code, problem, type Problem, StationError } from '../../schemas/errors.js';
import { isFindings } from '../../schemas/generated/validators.js';
import { LIMITS, limitsFor, VERIFIER_LIMITS } from '../../schemas/limits.js';
import type { VerifierInput } from '../../schemas/verifier.js';
import { violationText } from '../../schemas/violation.js';
import { type CallEnd, execute } from '../../station/execute.js';
import type { BoundService } from '../../station/invoke/authority.js';
import { Broker } from '../../station/invoke/broker.js';
import { NO_JOURNAL } from '../../station/invoke/effects.js';
import type { Station } from '../../station/station.js';
import type { Judges, RequiredVerifier } from '../plan/judges.js';
import type { PreparedChange } from '../plan/proposal.js';
import type { Tree } from '../ports.js';
import { evidenceService } from './evidence.js';
import { ProbeService } from './probe.js';
import { overallVerdict, type Report } from './report.js';
import type { BuildSource } from './toolchain.js';

export interface VerifierDeps {
  station: Station;
  tree: Tree;
  build: BuildSource;
}

export interface VerifierTask extends RequiredVerifier {
  proposal_hash: string;
  prepared: PreparedChange;
  judges: Judges;
}

function findingsOf({ output, error }: CallEnd): { checks: Check[]; error: Problem | null } {
  if (error) return { checks: [], error };
  const failed = (code: Code, why: string): { checks: []; error: Problem } => ({
    checks: [],
    error: problem(code, why),
  });
  const findings: unknown = output;
  if (Buffer.byteLength(JSON.stringify(findings)) > LIMITS.report_bytes)
    return failed('output_too_large', `its report is larger than ${LIMITS.report_bytes} bytes`);
  if (isFindings(findings)) return { checks: findings.checks, error: null };
  return failed('output_invalid', `it returned no list of checks: ${violationText(isFindings)}`);
}

/** Runs one verifier on one change. Whatever the verifier does, the result is a report. */
export async function verify(
  { station, tree, build }: VerifierDeps,
  task: VerifierTask,
  signal: AbortSignal,
): Promise<Report> {
  const { proposal_hash, prepared, judges, requirement, verifier } = task;
  const input: VerifierInput = {
    proposal_hash,
    plugin: prepared.manifest,
    grant: prepared.grant,
    contract: judges.contract,
    before: prepared.before?.manifest ?? null,
    config: { ...verifier.config, ...requirement.config },
  };
  const accept = verifier.uses_samples ? (judges.suite?.accept ?? []) : undefined;
  const probe = new ProbeService(
    station,
    prepared,
    (stop) => build(tree, prepared.manifest, judges.toolchain, stop),
    accept,
  );
  const evidence = evidenceService(station, prepared, judges, tree);
  const limits = { ...limitsFor(verifier.runtime, { timeout_ms: VERIFIER_LIMITS.timeout_ms }), ...verifier.limits };
  const service = (name: string): BoundService => {
    if (name === 'evidence') return { summary: () => '', call: evidence };
    if (name === 'probe')
      return { summary: () => '', call: (request, context) => probe.serve(request, context.signal) };
    throw new StationError('service_unknown', `a verifier has only the services evidence and probe, not ${name}`);
  };
  const broker = new Broker({ holds: () => false, require: () => {}, service }, limits, null, NO_JOURNAL);
  const ending = await broker.during(signal, () =>
    execute(station.runtimes, verifier.runtime, {
      artifact: station.artifacts.get(verifier.sha256),
      entry: { kind: 'invoke', command: 'verify', input: JSON.stringify(input) },
      limits,
      lane: 'verifier',
      has_services: true,
      signal: broker.signal,
      perform: broker.perform,
    }),
  );
  await probe.close();

  const findings = findingsOf({ ...ending, error: ending.error ?? probe.outage ?? null });
  return {
    plugin: prepared.plugin,
    judges: judges.hash,
    verifier: { id: verifier.id, version: verifier.version, sha256: verifier.sha256 },
    proposal_hash,
    verdict: overallVerdict(findings),
    ...findings,
    ...(probe.comparison && { replayed: probe.comparison.counts }),
    run_ref: randomUUID(),
    observed_at: new Date().toISOString(),
  };
}
