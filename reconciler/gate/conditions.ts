// Brings the ledger's conditions up to date for the plugins and environments that have no proposal.
import { isAddress } from '../../schemas/address.js';
import { hashOf } from '../../schemas/digest.js';
import type { Manifest, Retention, Verifier } from '../../schemas/documents.js';
import { problem, type Problem, StationError } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import type { Station } from '../../station/station.js';
import { bareDecision, type Decision, environmentDecision } from '../ledger/decision.js';
import { disabledProblem } from '../ledger/conditions.js';
import type { Ledger } from '../ledger/ledger.js';
import { addressProblem, readArtifact } from '../load/artifact.js';
import { requirementProblem } from '../plan/admission.js';
import { judgesOf, requiredVerifiers } from '../plan/judges.js';
import { environmentSubject, parseSubject, pluginSubject, type Subject } from '../plan/subject.js';
import type { GateDeps, Head, Round } from './context.js';
import { failureOf, located, proposedLookup } from './dry-run.js';
import { isPaused } from './pause.js';
import { applyUiAccess } from './ui-access.js';

/** What is wrong with the file that a document pins. A missing file is no fault, since the station has its bytes. */
async function stalePin(head: Head, pinned: Manifest | Verifier): Promise<Problem | undefined> {
  if (isAddress(pinned.artifact)) return addressProblem(head.config, pinned);
  try {
    await readArtifact(head, pinned);
    return undefined;
  } catch (error) {
    if (!(error instanceof StationError && error.problem.file)) throw error;
    return error.code === 'artifact_missing' ? undefined : error.problem;
  }
}

/** Finds files that changed while their pins did not. Whoever committed them must learn that the new bytes do not run. */
async function stalePins({ registry }: Station, head: Head, skip: Set<Subject>): Promise<Map<Subject, Problem>> {
  const { tree, config } = head;
  const verifiers = new Map<Verifier, Problem>();
  for (const verifier of config.verifiers.values()) {
    const found = await stalePin(head, verifier);
    if (found) verifiers.set(verifier, found);
  }
  const stale = new Map<Subject, Problem>();
  for (const [plugin, receipt] of registry.receipts()) {
    if (shouldYield()) await yieldToEventLoop();
    const manifest = config.plugins.get(plugin);
    if (!manifest || skip.has(pluginSubject(plugin))) continue;
    const own =
      receipt.blob && (await tree.entry(manifest.artifact))?.id === receipt.blob
        ? undefined
        : await stalePin(head, manifest);
    const required = verifiers.size > 0 ? requiredVerifiers(judgesOf(config, plugin), manifest) : [];
    const found = own ?? required.map(({ verifier }) => verifiers.get(verifier)).find(Boolean);
    if (found) stale.set(pluginSubject(plugin), found);
  }
  return stale;
}

/** Narrowing or a rollback can stop a plugin that another requires. */
function unmetRequirements({ registry }: Station, { config }: Head): [Subject, Problem][] {
  const unmet: [Subject, Problem][] = [];
  for (const manifest of config.plugins.values()) {
    const found = requirementProblem(registry, config, manifest);
    if (found && registry.serving(manifest.id)) unmet.push([pluginSubject(manifest.id), found]);
  }
  return unmet;
}

/** Narrowing or a rollback can break an environment that no proposal touches, as when a tool gate loses `intercepts`. */
async function brokenEnvironments({ environments }: Station, { config }: Head): Promise<[Subject, Problem][]> {
  const broken: [Subject, Problem][] = [];
  for (const environment of environments.all().values()) {
    const failure = await failureOf(environment, proposedLookup(environments, new Map()));
    if (failure) broken.push([environmentSubject(environment.id), located(config, environment, failure)]);
  }
  return broken;
}

/** In a pause a retention can only get longer, so that nothing goes which the old one or the new one keeps. */
function applyRetention({ retention: setting }: Ledger, written: Retention | undefined, paused: boolean): void {
  const old = setting.get();
  const longer = written &&
    old && {
      data_days: Math.max(old.data_days, written.data_days),
      record_days: Math.max(old.record_days, written.record_days),
      max_mib: Math.max(old.max_mib, written.max_mib),
    };
  const next = paused ? longer : written;
  if (same(next ?? null, old ?? null)) return;
  if (next) setting.set(next);
  else setting.clear();
}

/**
 * `refused` are the subjects whose proposals did not land. The gate has already recorded their conditions.
 * It changes nothing, and gives false, if a newer commit or a health rollback has outdated the round's plan.
 */
export async function updateConditions(
  { station, ledger }: GateDeps,
  round: Round,
  refused: Set<Subject>,
  damaged: Map<string, Problem>,
): Promise<boolean> {
  const { registry, environments } = station;
  const { config, commit } = round.head;
  const isWritten = (plugin: string): boolean => config.plugins.has(plugin) || config.invalid.has(plugin);
  const disabled = [...config.grants.values()]
    .filter((grant) => grant.disabled && isWritten(grant.plugin))
    .map(({ plugin }) => plugin);
  const unsettled = new Set([...refused, ...disabled.map(pluginSubject)]);
  const degraded = new Map(
    [
      ...unmetRequirements(station, round.head),
      ...[...station.remoteChecks.problems()].map(([plugin, found]) => [pluginSubject(plugin), found] as const),
      ...(await stalePins(station, round.head, unsettled)),
      ...[...damaged].map(([plugin, found]) => [pluginSubject(plugin), found] as const),
      ...(await brokenEnvironments(station, round.head)),
    ].filter(([subject]) => !unsettled.has(subject)),
  );
  const revoked = new Set([...registry.revocations.all().keys()].map(pluginSubject));
  const decisionOn = (subject: Subject, outcome: Decision['outcome']): Decision => {
    const { kind, id } = parseSubject(subject);
    const what = { action: 'recheck', outcome, commit } as const;
    if (kind === 'plugin') return bareDecision({ plugin: id, ...what }, registry.serving(id));
    const serving = environments.get(id) ?? null;
    return environmentDecision({ id, before: serving, after: serving }, what, []);
  };

  if (!round.isCurrent() || round.rollbacks !== ledger.rollbacks) return false;
  station.store.transaction(() => {
    const guests = [...config.grants.values()].filter(({ plugin }) => !isWritten(plugin) && !registry.serving(plugin));
    const paused = isPaused(config, ledger);
    if (!paused) registry.setGuests(guests, commit);
    applyUiAccess(ledger, config.station, paused);
    applyRetention(ledger, config.station.retention, paused);
    for (const subject of ledger.history.subjectsWithUnapplied())
      if (!unsettled.has(subject) && !revoked.has(subject)) ledger.history.applied(subject);
    for (const subject of ledger.conditions.all().keys()) {
      if (unsettled.has(subject) || degraded.has(subject)) continue;
      ledger.conditions.clear(subject);
      ledger.log.add(decisionOn(subject, 'withdrawn'));
    }
    for (const plugin of disabled)
      ledger.conditions.set(pluginSubject(plugin), {
        key: 'disabled',
        state: 'revoked',
        problem: disabledProblem(plugin),
        checks: [],
      });
    for (const [subject, found] of degraded) {
      const state = found.code === 'server_unreachable' ? 'waiting' : 'degraded';
      // An outage is reported once, however its symptoms vary.
      const key = hashOf(state === 'waiting' ? found.code : found);
      ledger.setCondition(
        { key, state, problem: found, checks: [] },
        { ...decisionOn(subject, state), problem: found },
      );
    }
  });
  return true;
}

/** A report in the middle of a pass must not call these subjects ready, or refused for an older commit. A retry keeps its reason. */
export function markRunning({ station, ledger }: GateDeps, subjects: Subject[]): void {
  const conditions = ledger.conditions.all();
  const running = problem('proposal_running', 'its proposal is still being verified or applied');
  station.store.transaction(() => {
    for (const subject of subjects.filter((one) => conditions.get(one)?.problem.code !== 'verifier_failed'))
      ledger.conditions.set(subject, { key: 'running', state: 'waiting', problem: running, checks: [] });
  });
}
