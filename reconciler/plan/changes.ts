// The plan is the difference between head and the station's database.
import type { Environment, Grant, Manifest } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { Serving, Snapshot } from '../../station/registry/registry.js';
import type { Config } from '../load/config.js';
import { approvalKey, type Judges, judgesOf } from './judges.js';
import type { Subject } from './subject.js';

/** The plugins that a plan looks at. Undefined stands for all. */
export type Scope = Set<string> | undefined;

/** R6. The commit in which bytes and judges changed together, and the judges before it. */
export interface EarlierJudges {
  commit: string;
  judges: Judges;
}

/** What the ledger remembers that bears on a plan. */
export interface Memory {
  /** Commits that changed this subject and are not yet applied. A lower sequence is older. */
  unapplied(subject: Subject): { commit: string; sequence: number }[];
  earlierJudges(manifest: Manifest, judges: Judges): EarlierJudges | undefined;
  /** The hash of the proposal in which this key passed here, unless it has failed since. */
  approvedIn(key: string): string | undefined;
  /** Whether there is such a proposal. Every plugin that serves is asked about, and this reads only an index. */
  isApproved(key: string): boolean;
  /** Whether this manifest is on its plugin's way back. */
  isOnWayBack(manifest: Manifest): boolean;
  isRevoked(plugin: string): boolean;
}

export interface Removal {
  action: 'remove';
  plugin: string;
  before: Serving;
}

export interface Candidate {
  /**
   * A `rollback` goes back to an earlier manifest or grant, so an upgrade that comes again after its revert is an `update`. A `recheck`
   * switches nothing. It has new judges verify what already serves (R11).
   */
  action: 'add' | 'update' | 'rollback' | 'recheck';
  plugin: string;
  before: Serving | null;
  manifest: Manifest;
  grant: Grant | null;
  judges: Judges;
  earlier: EarlierJudges | null;
  /** The proposal whose reports still stand, if the same has passed here before (R10). */
  approved_in: string | null;
}

export type Change = Removal | Candidate;

export function isCandidate(change: Change): change is Candidate {
  return change.action !== 'remove';
}

/** Every set of judges that a candidate faces. */
export function judgeSets({ judges, earlier }: Candidate): Judges[] {
  return earlier ? [judges, earlier.judges] : [judges];
}

export function keepsGeneration({ before, manifest }: Candidate): boolean {
  return same(before?.manifest, manifest);
}

function candidateFor(
  config: Config,
  manifest: Manifest,
  before: Serving | null,
  memory: Memory,
): Candidate | undefined {
  const plugin = manifest.id;
  const grant = config.grants.get(plugin) ?? null;
  // A disabled plugin may not run, not even to be judged. Its changes wait for the commit that enables it.
  if (grant?.disabled) return undefined;
  // Bytes that were revoked here may not run either. Other bytes can land, so that a fix is in place before the restore.
  if (before?.manifest.sha256 === manifest.sha256 && memory.isRevoked(plugin)) return undefined;
  const judges = judgesOf(config, plugin);
  const key = approvalKey(manifest, grant, judges);
  const keepsManifest = same(before?.manifest, manifest);
  const serves = keepsManifest && same(before?.grant ?? null, grant);
  if (serves && memory.isApproved(key)) return undefined;
  const approved_in = memory.approvedIn(key) ?? null;
  const earlier = approved_in ? null : (memory.earlierJudges(manifest, judges) ?? null);
  const common = { plugin, before, manifest, grant, judges, earlier, approved_in };
  if (keepsManifest ? approved_in : memory.isOnWayBack(manifest)) return { action: 'rollback', ...common };
  const fresh = before ? 'update' : 'add';
  return { action: serves ? 'recheck' : fresh, ...common };
}

export function pendingChanges(config: Config, snapshot: Snapshot, memory: Memory, scope: Scope): Change[] {
  const changes = [...(scope ?? new Set([...snapshot.keys(), ...config.plugins.keys()]))].flatMap(
    (plugin): Change | [] => {
      const [manifest, before] = [config.plugins.get(plugin), snapshot.get(plugin)];
      if (manifest) return candidateFor(config, manifest, before ?? null, memory) ?? [];
      return before && !config.invalid.has(plugin) ? { action: 'remove', plugin, before } : [];
    },
  );
  return changes.sort((a, b) => (a.plugin < b.plugin ? -1 : 1));
}

/** An environment has no judges. What it must pass is the resolver. */
export interface EnvironmentChange {
  id: string;
  before: Environment | null;
  after: Environment | null;
}

export function environmentChanges(
  wanted: Map<string, Environment>,
  serving: Map<string, Environment>,
): EnvironmentChange[] {
  return [...new Set([...wanted.keys(), ...serving.keys()])]
    .sort()
    .map((id) => ({ id, before: serving.get(id) ?? null, after: wanted.get(id) ?? null }))
    .filter(({ before, after }) => !same(before, after));
}
