// What runs and why. It is read from the database alone, so it is true even in the middle of a pass.
import {
  type Callers,
  type Capability,
  type Environment,
  givesCommand,
  routedCommands,
  type UiRoles,
} from '../../schemas/documents.js';
import { problem, type Problem } from '../../schemas/errors.js';
import { gatedEnvironments, readEnvironments } from '../../station/environment/stored.js';
import { grantProblem } from '../../station/registry/admission.js';
import { Registry, type Serving } from '../../station/registry/registry.js';
import { revokedProblem } from '../../station/registry/revocations.js';
import type { Store } from '../../station/store/store.js';
import type { Attribution } from '../ledger/decision.js';
import { disabledProblem, type Condition } from '../ledger/conditions.js';
import { Ledger } from '../ledger/ledger.js';
import type { Dated } from '../ledger/log.js';
import { environmentSubject, parseSubject, pluginSubject, type Subject } from '../plan/subject.js';
import { notReady } from './readiness.js';

/** Version, digest, generation, revision and commit are those of what serves now, or null. */
export interface PluginStatus {
  id: string;
  state: 'ready' | Condition['state'];
  version: string | null;
  sha256: string | null;
  generation: number | null;
  policy_revision: number | null;
  commit: string | null;
  granted: Capability[];
  /** The commands that callers may use. */
  commands: string[];
  reason: string | null;
  problem: Problem | null;
  checks: Condition['checks'];
}

export interface EnvironmentStatus extends Pick<PluginStatus, 'id' | 'state' | 'reason' | 'problem'> {
  /** The plugins that the serving environment selects; null if it does not serve. */
  plugins: string[] | null;
  /** The users and groups that it admits, if any. */
  callers?: Callers;
  /** Its revoked tool gates, if any. Each blocks every call. */
  blocked_by?: string[];
}

export interface Status {
  station: string;
  state: 'ready' | 'partial' | 'stalled';
  /** The config commit that the last pass tried. */
  commit: string | null;
  trusted_commit: string | null;
  /** Who decides what may be merged. */
  authority: 'forge-review' | 'signers';
  suspended: Dated<Attribution> | null;
  problems: Problem[];
  plugins: PluginStatus[];
  environments: EnvironmentStatus[];
  /** The roles on the web page that are in force, if the station has an identity provider. With `waiting`, git asks for others. */
  ui?: { roles: UiRoles; waiting: boolean };
}

export const AUTHORITIES = {
  'forge-review': "No signers are declared, so the forge's review is the authority.",
  signers: 'Each commit must be signed by a signer in station.yaml.',
};

/** Narrowing (R4) happens even when the head cannot be planned, so its effects are read from the grant itself. */
function narrowing({ manifest, grant }: Serving): ConditionState | undefined {
  if (grant.disabled) return { state: 'revoked', problem: disabledProblem(manifest.id), checks: [] };
  const uncovered = grantProblem(manifest, grant);
  return uncovered && { state: 'degraded', problem: uncovered, checks: [] };
}

type ConditionState = Omit<Condition, 'key'>;

function withMeanwhile(found: Problem, more: string): Problem {
  return { ...found, message: `${found.message}; meanwhile ${more}` };
}

/** The most severe condition gives the state. A problem of the serving generation is always mentioned, since it is why calls fail. */
function conditionOf(
  serving: Serving | undefined,
  revoked: Problem | undefined,
  recorded: Condition | undefined,
  healthFailure: Problem | undefined,
): ConditionState | undefined {
  if (revoked) return { state: 'revoked', problem: revoked, checks: [] };
  const lost =
    (serving && narrowing(serving)) ?? (healthFailure && { state: 'degraded', problem: healthFailure, checks: [] });
  if (!recorded) return lost;
  if (!lost || recorded.state === 'revoked' || recorded.problem.code.startsWith('grant_')) return recorded;
  return { ...recorded, problem: withMeanwhile(recorded.problem, lost.problem.message) };
}

function pluginStatus(id: string, serving: Serving | undefined, condition: ConditionState | undefined): PluginStatus {
  const found = condition?.problem;
  const live = serving?.grant.disabled || condition?.state === 'revoked' ? undefined : serving;
  return {
    id,
    state: condition?.state ?? 'ready',
    version: serving?.manifest.version ?? null,
    sha256: serving?.manifest.sha256 ?? null,
    generation: serving?.generation ?? null,
    policy_revision: serving?.policy_revision ?? null,
    commit: serving?.commit ?? null,
    granted: live?.grant.capabilities ?? [],
    commands: live ? routedCommands(live.manifest).filter((command) => givesCommand(live.grant, command)) : [],
    reason: found ? `${found.code}: ${found.message}` : null,
    problem: found ?? null,
    checks: condition?.checks ?? [],
  };
}

function idsOf(kind: 'plugin' | 'environment', conditions: Map<Subject, Condition>): string[] {
  return [...conditions.keys()].map(parseSubject).flatMap((subject) => (subject.kind === kind ? subject.id : []));
}

/** A plugin whose tool gates cannot run, with the environments that have them. */
interface RevokedGate {
  plugin: string;
  gated: string[];
}

function revokedGates(
  store: Store,
  environments: Map<string, Environment>,
  snapshot: Map<string, Serving>,
  plugins: PluginStatus[],
): RevokedGate[] {
  return plugins.flatMap(({ id, state }) => {
    const serving = snapshot.get(id);
    // A plugin stays disabled, but reads `rejected` or `waiting`, while the change that enables it has not landed.
    if (!serving?.manifest.bound?.tool_gates || (state !== 'revoked' && !serving.grant.disabled)) return [];
    return { plugin: id, gated: gatedEnvironments(store, environments, serving.manifest) };
  });
}

function environmentStatuses(
  serving: Map<string, Environment>,
  conditions: Map<Subject, Condition>,
  gates: RevokedGate[],
): EnvironmentStatus[] {
  const ids = new Set([...serving.keys(), ...idsOf('environment', conditions)]);
  return [...ids].sort().map((id) => {
    const { state = 'ready', problem: recorded = null } = conditions.get(environmentSubject(id)) ?? {};
    const { plugins = null, identity, callers, only } = serving.get(id) ?? {};
    const found = recorded && only?.length === 0 ? withMeanwhile(recorded, 'it offers no tools') : recorded;
    const blocked_by = gates.filter(({ gated }) => gated.includes(id)).map(({ plugin }) => plugin);
    return {
      id,
      state,
      plugins,
      ...(identity && callers && { callers }),
      ...(blocked_by.length > 0 && { blocked_by }),
      reason: found && `${found.code}: ${found.message}`,
      problem: found,
    };
  });
}

export function readStatus(station: string, store: Store, snapshot = new Registry(store).snapshot()): Status {
  const [registry, ledger] = [new Registry(store), new Ledger(store)];
  const conditions = ledger.conditions.all();
  const healthFailures = ledger.conditions.healthFailures();
  const revoked = new Map(
    [...registry.revocations.all()].map(([id, revocation]) => [id, revokedProblem(id, revocation)]),
  );
  const ids = [...new Set([...snapshot.keys(), ...idsOf('plugin', conditions), ...revoked.keys()])].sort();
  const plugins = ids.map((id) =>
    pluginStatus(
      id,
      snapshot.get(id),
      conditionOf(snapshot.get(id), revoked.get(id), conditions.get(pluginSubject(id)), healthFailures.get(id)),
    ),
  );
  const stored = readEnvironments(store);
  const environments = environmentStatuses(stored, conditions, revokedGates(store, stored, snapshot, plugins));
  const { commit, problems } = ledger.lastPass.get() ?? {
    commit: null,
    problems: [problem('not_reconciled', 'no pass has finished yet')],
  };
  const settled = notReady({ plugins, environments }).length === 0 ? 'ready' : 'partial';
  const state = problems.length > 0 ? 'stalled' : settled;
  // A stalled station applies no roles, in a pause or not.
  const [access, waiting] = [ledger.uiAccess.get(), state !== 'stalled' && ledger.uiAccessWaits.get() === true];
  return {
    station,
    state,
    commit,
    trusted_commit: ledger.trusted.get() ?? null,
    authority: ledger.signers.get() ? 'signers' : 'forge-review',
    suspended: ledger.suspension.get() ?? null,
    problems,
    plugins,
    environments,
    ...((access || waiting) && { ui: { roles: access?.roles ?? {}, waiting } }),
  };
}

/** Adds the problem that the status branch cannot show: that pushing to it fails. */
export function withUnsent(status: Status, ledger: Ledger): Status {
  const unsent = ledger.pushProblem.get();
  return unsent ? { ...status, problems: [...status.problems, unsent] } : status;
}
