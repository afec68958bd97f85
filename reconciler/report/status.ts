// What runs and why. It is read from the database alone, so it is true even in the middle of a pass.
import type { Capability } from '../../schemas/documents.js';
import { problem, type Problem } from '../../schemas/errors.js';
import { grantProblem } from '../../station/registry/admission.js';
import type { Registry, Serving } from '../../station/registry/registry.js';
import type { Holdup } from '../ledger/holdups.js';
import type { Ledger } from '../ledger/ledger.js';

/** Version, digest, generation, revision and commit are those of what serves now, or null. */
export interface PluginStatus {
  id: string;
  state: 'ready' | Holdup['state'];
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
  checks: Holdup['checks'];
}

export interface Status {
  station: string;
  state: 'ready' | 'partial' | 'stalled';
  /** The config commit that the last pass tried. */
  commit: string | null;
  trusted_commit: string | null;
  /** Who decides what may be merged. */
  authority: 'forge-review';
  problems: Problem[];
  plugins: PluginStatus[];
}

export function disabledProblem(plugin: string): Problem {
  return problem('plugin_revoked', `the grant of ${plugin} is disabled or gone`, {
    hint: 'to let it run, commit a grant without `disabled`',
  });
}

/** R4 acts even when head cannot be planned, so its effects are read from the grant itself. */
function narrowing({ manifest, grant }: Serving): Omit<Holdup, 'key'> | undefined {
  if (grant.disabled) return { state: 'revoked', problem: disabledProblem(manifest.id), checks: [] };
  const uncovered = grantProblem(manifest, grant);
  return uncovered && { state: 'degraded', problem: uncovered, checks: [] };
}

function pluginStatus(id: string, serving: Serving | undefined, recorded: Holdup | undefined): PluginStatus {
  const lost = serving && narrowing(serving);
  const holdup = recorded ?? lost;
  // A refused change may be the very one that would give back what an earlier commit took.
  const meanwhile =
    recorded && lost && !recorded.problem.code.startsWith('grant_') && recorded.state !== 'revoked'
      ? `; meanwhile ${lost.problem.message}`
      : '';
  const found = holdup && { ...holdup.problem, message: holdup.problem.message + meanwhile };
  const live = serving?.grant.disabled ? undefined : serving;
  return {
    id,
    state: holdup?.state ?? 'ready',
    version: serving?.manifest.version ?? null,
    sha256: serving?.manifest.sha256 ?? null,
    generation: serving?.generation ?? null,
    policy_revision: serving?.policy_revision ?? null,
    commit: serving?.commit ?? null,
    granted: live?.grant.capabilities ?? [],
    commands: live?.manifest.commands.filter((command) => live.grant.commands?.includes(command) ?? true) ?? [],
    reason: found ? `${found.code}: ${found.message}` : null,
    problem: found ?? null,
    checks: holdup?.checks ?? [],
  };
}

export function readStatus(station: string, registry: Registry, ledger: Ledger): Status {
  const snapshot = registry.snapshot();
  const holdups = ledger.holdups.all();
  const ids = [...new Set([...snapshot.keys(), ...holdups.keys()])].sort();
  const plugins = ids.map((id) => pluginStatus(id, snapshot.get(id), holdups.get(id)));
  const { commit, problems } = ledger.lastPass.get() ?? {
    commit: null,
    problems: [problem('not_reconciled', 'no pass has finished yet')],
  };
  const settled = plugins.every(({ state }) => state === 'ready') ? 'ready' : 'partial';
  const state = problems.length > 0 ? 'stalled' : settled;
  return {
    station,
    state,
    commit,
    trusted_commit: ledger.trusted.get() ?? null,
    authority: 'forge-review',
    problems,
    plugins,
  };
}

/** The status, with what only the station itself can know: that git has not heard it. */
export function withUnsent(status: Status, ledger: Ledger): Status {
  const unsent = ledger.pushProblem.get();
  return unsent ? { ...status, problems: [...status.problems, unsent] } : status;
}
