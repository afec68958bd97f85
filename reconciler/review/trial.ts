// `station verify`: the real gate, in a station that starts out serving the base and is thrown away.
import { RESOLVE, SERVICE_TYPES, type Manifest, type Verifier } from '../../schemas/documents.js';
import { nextAfter, StationError, type Problem } from '../../schemas/errors.js';
import type { Receipt } from '../../schemas/verifier.js';
import type { Ports, ServiceAdapter, Services } from '../../station/ports.js';
import { Station } from '../../station/station.js';
import { Store } from '../../station/store/store.js';
import { Gate, type Watch } from '../gate/gate.js';
import type { Head } from '../gate/intake.js';
import type { Holdup } from '../ledger/holdups.js';
import { Ledger } from '../ledger/ledger.js';
import { readArtifact } from '../load/artifact.js';
import type { Config, GrantsRead } from '../load/config.js';
import { readSource } from '../load/source.js';
import { isCandidate, type Change } from '../plan/changes.js';
import { subjectOf } from '../plan/environments.js';
import { judgesOf, seats } from '../plan/judges.js';
import { plan } from '../plan/plan.js';
import { revocations } from '../plan/revocations.js';
import { keysOf } from './authority.js';
import { onlyNarrows, touched } from './review.js';

export interface Result {
  plugin: string;
  verdict: 'passed' | 'warning' | 'failed' | 'undecided';
  text: string;
  problem: Problem | null;
  checks: Holdup['checks'];
}

/** No plugin reaches a service here. `ports` keeps the real toolchain, which only a verifier's `build` uses. */
class TrialStation extends Station {
  /** By plugin: a service that its smoke test asked for. */
  readonly asked = new Map<string, string>();
  readonly #absent: ServiceAdapter<unknown> = {
    unavailable: async () => undefined,
    summary: () => '',
    call: async (_settings, _request, { name }) => {
      for (const { manifest } of this.leases.all()) this.asked.set(manifest.id, name);
      throw new StationError('service_unavailable', `there is no real service ${name} here`);
    },
  };
  override readonly services: Services = Object.fromEntries(
    Object.keys(SERVICE_TYPES).map((type) => [type, this.#absent]),
  );
}

function isTouched(id: string, before: Config | undefined, after: Config): boolean {
  return Object.values(touched(id, before, after)).includes(true);
}

async function receiptOf(
  { commit, tree }: Head,
  { artifact, sha256, source }: Manifest,
  full: boolean,
): Promise<Receipt> {
  const files = full && source ? (await readSource(tree, source.path).catch(() => null))?.files : undefined;
  const source_files = files && Object.fromEntries(files.map((file) => [file.path, file.sha256]));
  return { commit, artifact, blob: null, sha256, size: 0, source: source ?? null, source_files };
}

/** The base is taken to have passed. Only what the change touches has its bytes read, so cost follows the change. */
async function seed(
  { registry, artifacts, environments }: Station,
  ledger: Ledger,
  base: Head,
  head: Head,
): Promise<void> {
  const { config, commit } = base;
  const needed = new Set<Manifest | Verifier>();
  for (const [plugin, manifest] of head.config.plugins)
    if (touched(plugin, config, head.config).judges)
      for (const { verifier } of seats(judgesOf(config, plugin), manifest)) needed.add(verifier);
  for (const [id, environment] of config.environments) environments.set(id, environment);
  for (const [plugin, manifest] of config.plugins) {
    const grant = config.grants.get(plugin);
    if (!grant || manifest.commands.some((command) => registry.owner(command))) continue;
    if (isTouched(plugin, config, head.config) || manifest.commands.includes(RESOLVE)) needed.add(manifest);
    const receipt = await receiptOf(base, manifest, needed.has(manifest));
    const generation = registry.install(manifest, { api_version: 1, commands: [] }, receipt);
    registry.switch([{ plugin, to: { generation, grant } }], commit);
    const entrant = { plugin, manifest, grant, receipt, judges: judgesOf(config, plugin) };
    ledger.verdicts.approve({ ...entrant, action: 'add', before: null, earlier: null, approved_in: null }, commit, []);
  }
  // Bytes that the base had wrong may be just what the change mends. If the gate needs them, it says so.
  for (const pinned of needed) {
    const file = await readArtifact(base, pinned).catch(() => undefined);
    if (file) artifacts.put(file.bytes);
  }
  ledger.history.advance(commit, config, () => [commit]);
}

function results({ asked }: TrialStation, changes: Change[], holdups: Map<string, Holdup>): Result[] {
  const codeOf = (plugin: string): string => holdups.get(plugin)?.problem.code ?? '';
  const untried = (plugin: string): boolean =>
    asked.has(plugin) && ['smoke_failed', 'service_unavailable'].includes(codeOf(plugin));
  const isCompany = (plugin: string): boolean => ['proposal_refused', 'proposal_waiting'].includes(codeOf(plugin));
  // Smoke tests come last, so a proposal that only they held up has passed everything else.
  const excused = changes.every(({ plugin }) => untried(plugin) || isCompany(plugin));
  return changes.map((change): Result => {
    const { plugin } = change;
    const holdup = excused || untried(plugin) ? undefined : holdups.get(plugin);
    if (holdup) {
      const { problem, checks } = holdup;
      return { plugin, verdict: verdictOn(problem), text: `${problem.code}: ${problem.message}`, problem, checks };
    }
    const clear = { plugin, problem: null, checks: [] };
    if (!isCandidate(change)) return { ...clear, verdict: 'passed', text: 'is removed' };
    const benches = change.earlier ? [change.judges, change.earlier.judges] : [change.judges];
    const ids = new Set(benches.flatMap((bench) => seats(bench, change.manifest).map(({ verifier }) => verifier.id)));
    const text = `${change.manifest.version} satisfies ${[...ids].join(', ')}`;
    if (!asked.has(plugin)) return { ...clear, verdict: 'passed', text };
    const gap = `its smoke test could not be tried here, since it needs the service ${asked.get(plugin)}`;
    return { ...clear, verdict: 'warning', text: `${text}; ${gap}` };
  });
}

/** One that was only held back with a plugin has nothing against it: that plugin's result decides. */
function environmentResult(id: string, holdups: Map<string, Holdup>): Result {
  const plugin = subjectOf(id);
  const problem = holdups.get(plugin)?.problem ?? null;
  if (!problem) return { plugin, verdict: 'passed', text: 'resolves', problem, checks: [] };
  const verdict = problem.code.startsWith('proposal_') ? 'warning' : verdictOn(problem);
  return { plugin, verdict, text: `${problem.code}: ${problem.message}`, problem, checks: [] };
}

/** A station waits for a missing file, but of a working tree the answer is simply no. */
export function verdictOn(found: Problem): 'failed' | 'undecided' {
  return nextAfter(found) === 'wait' && found.code !== 'artifact_missing' ? 'undecided' : 'failed';
}

/** R4. A station takes away whatever the judges say, so they cannot fail it here. */
function narrowing(plugin: string, result: Result | undefined): Result {
  const after = result?.problem ? `, and leaves it unfit: ${result.problem.message}` : '';
  const text = `its grant narrows, which takes effect at once${after}`;
  return { plugin, verdict: 'warning', text, problem: result?.problem ?? null, checks: result?.checks ?? [] };
}

/** R6. Everything since the base is one commit. */
export async function trial(
  ports: Ports,
  base: Head | undefined,
  head: Head,
  grants: GrantsRead,
  watch: Watch,
): Promise<Result[]> {
  const { config, commit } = head;
  const station = new TrialStation(Store.inMemory(), ports);
  try {
    const { registry, store } = station;
    const ledger = new Ledger(store);
    if (base) await seed(station, ledger, base, head);
    for (const grant of revocations(grants, registry.grantsInUse([]))) registry.revise(grant, commit);
    ledger.history.advance(commit, config, () => [commit]);
    // A blackout window says when a change may land, not whether.
    const always = { ...config, station: { ...config.station, blackout_windows: [] } };
    const gate = new Gate(station, ledger, { ...head, config: always }, watch);

    const found = new Map<string, Result>();
    for (const planned of plan(config, registry.snapshot(), station.environments.all(), ledger.memory(registry))) {
      const changes = planned.changes.filter(({ plugin }) => isTouched(plugin, base?.config, config));
      const { environments } = planned;
      if (changes.length + environments.length === 0) continue;
      await gate.settle([{ changes, environments }], () => true);
      for (const { id } of environments) found.set(subjectOf(id), environmentResult(id, ledger.holdups.all()));
      for (const result of results(station, changes, ledger.holdups.all())) found.set(result.plugin, result);
    }
    for (const [plugin] of config.plugins) {
      if (onlyNarrows(plugin, base?.config, config)) found.set(plugin, narrowing(plugin, found.get(plugin)));
      else if (config.grants.get(plugin)?.disabled && isTouched(plugin, base?.config, config)) {
        const text = 'its grant is disabled, so it is not tried until a change enables it';
        found.set(plugin, { plugin, verdict: 'warning', text, problem: null, checks: [] });
      }
    }
    return keysOf(found).flatMap((plugin) => found.get(plugin) ?? []);
  } finally {
    station.store.close();
  }
}
