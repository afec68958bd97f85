// `station verify`: the real gate, in a disposable station that starts out serving the base.
import { type Bound, type Manifest, RESOLVE, type Verifier } from '../../schemas/documents.js';
import { nextAfter, type Problem } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { count } from '../../schemas/text.js';
import type { Station } from '../../station/station.js';
import { applyProposal } from '../gate/apply-proposal.js';
import type { Head, PassContext } from '../gate/context.js';
import { ProposalQueue } from '../gate/queue.js';
import { verifyProposal } from '../gate/verify-proposal.js';
import type { Condition } from '../ledger/conditions.js';
import type { Ledger } from '../ledger/ledger.js';
import { findArtifact } from '../load/artifact.js';
import type { Config } from '../load/config.js';
import { unusableServices } from '../plan/admission.js';
import { type Candidate, type Change, type EnvironmentChange, isCandidate, judgeSets } from '../plan/changes.js';
import { approvalKey, judgesOf, requiredVerifiers } from '../plan/judges.js';
import { type Batch, subjectsOf } from '../plan/plan.js';
import { environmentSubject, parseSubject, pluginSubject, publishedName, type Subject } from '../plan/subject.js';
import { type FailedCheck, failedChecksOf } from '../verify/report.js';
import type { BuildSource } from '../verify/toolchain.js';
import { keysOf } from './authority.js';
import { isTouched, type Prediction, touched } from './prediction.js';

export interface GateResult {
  plugin: string;
  verdict: 'passed' | 'warning' | 'failed' | 'undecided';
  text: string;
  problem: Problem | null;
  checks: FailedCheck[];
}

/** Only what the change touches has its bytes read, so the cost follows the change. */
async function storeBaseArtifacts({ artifacts }: Station, base: Head, after: Config): Promise<void> {
  const { config } = base;
  const needed = new Set<Manifest | Verifier>();
  for (const [plugin, manifest] of after.plugins)
    if (touched(plugin, config, after).judges)
      for (const { verifier } of requiredVerifiers(judgesOf(config, plugin), manifest)) needed.add(verifier);
  for (const [plugin, manifest] of config.plugins)
    if (isTouched(plugin, config, after) || manifest.commands.includes(RESOLVE)) needed.add(manifest);
  // Where the base has other bytes than it pins, a station still serves older ones. If the gate needs missing bytes, it says so.
  for (const pinned of needed) {
    const file = await findArtifact(base, pinned).catch(() => undefined);
    if (file) artifacts.put(file.bytes);
  }
}

/**
 * A toolchain that reads more of this machine than any in the base could print its secrets, so it is not run. Its build
 * is taken to give the pinned bytes, and `untried` says so.
 */
function reviewedBuilds(build: BuildSource, { station, base }: Prediction, untried: Map<string, string>): BuildSource {
  const reviewed = [...(base?.config.services.values() ?? [])].flatMap(({ toolchain }) => toolchain?.read ?? []);
  return async (tree, manifest, service, signal) => {
    // A path below a reviewed folder does not count, since it may be a link that leads out.
    const path = service?.toolchain?.read.find((one) => !reviewed.includes(one));
    if (path === undefined) return build(tree, manifest, service, signal);
    untried.set(
      manifest.id,
      `its build was not tried here, since the change lets the toolchain ${service?.id} read ${path}`,
    );
    return { exit_code: 0, stdout: '', stderr: '', bytes: station.artifacts.get(manifest.sha256).read() };
  };
}

/** The service that the plugin's own smoke test asked for, if it asked for one. */
function serviceAskedBy({ records }: Station, plugin: string): string | undefined {
  const [smoke] = records.latest(1, plugin);
  const asked = smoke && records.get(smoke.id)?.effects.find(({ outcome }) => outcome === 'service_unavailable');
  return asked && (/^(DNS|CONNECT) /.test(asked.target) ? 'the network' : `the service ${asked.target}`);
}

/** A station waits for a missing file, but for a working tree the answer is simply no. */
export function verdictOn(found: Problem): 'failed' | 'undecided' {
  return nextAfter(found) === 'wait' && found.code !== 'artifact_missing' ? 'undecided' : 'failed';
}

function passedText(change: Change | undefined): string {
  if (!change) return 'resolves';
  if (!isCandidate(change)) return 'is removed';
  const required = judgeSets(change).flatMap((judges) => requiredVerifiers(judges, change.manifest));
  const ids = new Set(required.map(({ verifier }) => verifier.id));
  return `${change.manifest.version} satisfies ${[...ids].join(', ')}`;
}

/** The optional checks that rejected a change which landed all the same. */
function optionalFailures(ledger: Ledger, { manifest, grant, judges }: Candidate): FailedCheck[] {
  const { reports = [] } = ledger.verdicts.approval(approvalKey(manifest, grant, judges)) ?? {};
  return failedChecksOf(reports, (checks) => checks.filter(({ verdict }) => verdict === 'rejected'));
}

/** Whether the change selects or configures anew a plugin that may have tool gates or guards. */
function mayAddGates({ before, after }: EnvironmentChange, { plugins }: Config): boolean {
  const isNew = (plugin: string): boolean =>
    !before?.plugins.includes(plugin) || !same(before.config[plugin] ?? null, after?.config[plugin] ?? null);
  const mayCheck = ({ tool_gates, guards }: Bound = {}): boolean => (tool_gates ?? guards) !== undefined;
  return after?.plugins.some((plugin) => mayCheck(plugins.get(plugin)?.bound) && isNew(plugin)) ?? false;
}

function resultsOf(
  { station, ledger, narrowed, head }: Prediction,
  batch: Batch,
  conditions: Map<Subject, Condition>,
  untried: Map<string, string>,
): GateResult[] {
  const changes = new Map(batch.changes.map((change) => [pluginSubject(change.plugin), change]));
  const codeOf = (subject: Subject): string => conditions.get(subject)?.problem.code ?? '';
  const needs = (subject: Subject): string | undefined =>
    changes.has(subject) ? serviceAskedBy(station, parseSubject(subject).id) : undefined;
  const neededService = (subject: Subject): boolean =>
    codeOf(subject) === 'smoke_failed' && needs(subject) !== undefined;
  const isHeldBack = (subject: Subject): boolean => ['proposal_refused', 'proposal_waiting'].includes(codeOf(subject));
  // Smoke tests come last and all of them run, so a proposal that only a missing service held up has passed the rest.
  const excused = subjectsOf(batch).every((subject) => neededService(subject) || isHeldBack(subject));
  // An environment that is only held back has nothing against it: the plugin's result decides. But a narrowed plugin never
  // fails here, and a tool gate must not pass that would not land.
  const byNarrowed = batch.changes.some(({ plugin }) => narrowed.has(plugin) && !isHeldBack(pluginSubject(plugin)));
  const isOnlyHeldBack = (subject: Subject): boolean => {
    const environment = batch.environments.find(({ id }) => environmentSubject(id) === subject);
    return (
      !changes.has(subject) &&
      isHeldBack(subject) &&
      !(byNarrowed && environment && mayAddGates(environment, head.config))
    );
  };

  return subjectsOf(batch).map((subject): GateResult => {
    const [plugin, change] = [publishedName(subject), changes.get(subject)];
    const condition = excused || neededService(subject) ? undefined : conditions.get(subject);
    if (condition) {
      const { problem, checks } = condition;
      // A builder's new plugin is verified in the change that gives it a grant.
      const awaitsGrant = condition.state === 'waiting' && problem.code === 'grant_missing';
      const verdict = awaitsGrant || isOnlyHeldBack(subject) ? 'warning' : verdictOn(problem);
      return { plugin, verdict, text: `${problem.code}: ${problem.message}`, problem, checks };
    }
    const candidate = change && isCandidate(change) ? change : undefined;
    const manifest = candidate?.manifest;
    const checks = candidate ? optionalFailures(ledger, candidate) : [];
    const gaps = [
      checks.length > 0 && `it fails ${count(checks.length, 'optional check')}`,
      untried.get(plugin),
      station.describedFromPins.has(manifest?.sha256 ?? '') &&
        `it ${manifest?.url ? 'is a remote server' : 'needs the network to list its tools'}, so it was described from its pins here`,
      needs(subject) && `its smoke test could not be tried here, since it needs ${needs(subject)}`,
    ].filter(Boolean);
    return {
      plugin,
      verdict: gaps.length > 0 ? 'warning' : 'passed',
      text: [passedText(change), ...gaps].join('; '),
      problem: null,
      checks,
    };
  });
}

/** Runs the predicted proposals through the gate. `build` is the only real service that is used. */
export async function verifyPrediction(
  prediction: Prediction,
  build: BuildSource,
  pass: PassContext,
): Promise<GateResult[]> {
  const { station, ledger, base, head, batches, narrowed } = prediction;
  const { config } = head;
  if (base) await storeBaseArtifacts(station, base, config);
  // A blackout window says when a change may land, not whether.
  const always = { ...head, config: { ...config, station: { ...config.station, blackout_windows: [] } } };
  const untried = new Map<string, string>();
  const queue = new ProposalQueue({ station, ledger, build: reviewedBuilds(build, prediction, untried) }, pass);
  await queue
    .run({ head: always, isCurrent: () => true, rollbacks: 0 }, batches, async (gate, batch) =>
      applyProposal(gate, await verifyProposal(gate, batch)),
    )
    .finally(() => queue.close());
  // A proposal that was stopped has no condition, and must not read as passed.
  pass.signal.throwIfAborted();

  const conditions = ledger.conditions.all();
  const results = new Map(
    batches
      .flatMap((batch) => resultsOf(prediction, batch, conditions, untried))
      .map((result) => [result.plugin, result]),
  );
  for (const plugin of keysOf(config.plugins, config.invalid)) {
    const manifest = config.plugins.get(plugin);
    const { verdict, text: found, problem = null, checks = [] } = results.get(plugin) ?? {};
    const warn = (text: string): void =>
      void results.set(plugin, { plugin, verdict: 'warning', text, problem, checks });
    const [unusable] = manifest && verdict && !problem ? unusableServices(config, manifest) : [];
    if (unusable) warn(`${found}; ${unusable.message}`);
    // R4. A station narrows whatever the judges say, so they cannot fail that here.
    const unfit = config.invalid.has(plugin) ? '; its manifest was invalid already' : ', and leaves it unfit';
    if (narrowed.has(plugin))
      warn(`its grant narrows, which takes effect at once${problem ? `${unfit}: ${problem.message}` : ''}`);
    else if (config.grants.get(plugin)?.disabled && isTouched(plugin, base?.config, config))
      warn('its grant is disabled, so it is not tried until a change enables it');
  }
  return keysOf(results).flatMap((plugin) => results.get(plugin) ?? []);
}
