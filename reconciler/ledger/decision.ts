import type { Grant, Manifest } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { Receipt } from '../../schemas/verifier.js';
import type { Serving } from '../../station/registry/registry.js';
import type { Change, EnvironmentChange } from '../plan/changes.js';
import { environmentSubject, pluginSubject, type Subject } from '../plan/subject.js';
import type { Report } from '../verify/report.js';

/** What became of one plugin, with everything that it rested on. This is what the status branch keeps. */
export interface PluginDecision {
  plugin: string;
  /** These need no judges: `narrow` (R4), `probe` for a change of health, `undo` after failed probes, and `repair` of drift. */
  action: Change['action'] | 'narrow' | 'probe' | 'undo' | 'repair';
  /** `withdrawn`: git no longer asks for what was refused, or what was wrong has passed. */
  outcome: 'applied' | 'rejected' | 'waiting' | 'degraded' | 'withdrawn' | 'cancelled';
  commit: string;
  proposal_hash: string | null;
  plan: {
    /** The commits that asked for the change. Empty for what the root commit holds. */
    commits: string[];
    manifest: Manifest | null;
    grant: Grant | null;
    judges: { hash: string; contract: { id: string; version: string } }[];
  };
  receipt: Receipt | null;
  reports: Report[];
  before: Serving | null;
  after: Serving | null;
  problem: Problem | null;
  /** What was wrong, if it was the database that had changed, and not git. */
  drift?: string;
}

/** What became of one environment. */
export interface EnvironmentDecision extends Pick<
  PluginDecision,
  'action' | 'outcome' | 'commit' | 'proposal_hash' | 'problem' | 'drift'
> {
  environment: EnvironmentChange;
  plan: { commits: string[] };
}

export type Decision = PluginDecision | EnvironmentDecision;

export function subjectOfDecision(decision: Decision): Subject {
  return 'environment' in decision ? environmentSubject(decision.environment.id) : pluginSubject(decision.plugin);
}

/** A health rollback is recorded as the rejection of what it undid, and yet it moves the plugin. */
export function tookEffect({ action, outcome }: { action: string; outcome: string }): boolean {
  return outcome === 'applied' || action === 'undo';
}

export function environmentDecision(
  environment: EnvironmentChange,
  what: Pick<Decision, 'action' | 'outcome' | 'commit'>,
  commits: string[],
): EnvironmentDecision {
  return { ...what, environment, plan: { commits }, proposal_hash: null, problem: null };
}

/** A decision that rests on no proposal. */
export function bareDecision(
  what: Pick<PluginDecision, 'plugin' | 'action' | 'outcome' | 'commit'>,
  before: Serving | undefined,
  after = before,
): PluginDecision {
  const plan = { commits: [], manifest: null, grant: null, judges: [] };
  return {
    ...what,
    proposal_hash: null,
    plan,
    receipt: null,
    reports: [],
    before: before ?? null,
    after: after ?? null,
    problem: null,
  };
}

/** Which operator took an action, and why. */
export interface Attribution {
  by: string;
  why: string | null;
}

export function attributed({ by, why }: Attribution, deed: string): string {
  return `${by} ${deed}${why ? `: ${why}` : ''}`;
}

export interface OperatorAction extends Attribution {
  /** Which action it was. The status branch and the log have it under this key. A station makes the `repair` of its own status branch. */
  lever:
    | 'accept'
    | 'retry'
    | 'revoke'
    | 'restore'
    | 'suspend'
    | 'resume'
    | 'cancel'
    | 'approve'
    | 'deny'
    | 'undo'
    | 'allocation_apply'
    | 'allocation_drop'
    | 'state_clear'
    | 'backup_restore'
    | 'token_create'
    | 'token_revoke'
    | 'repair';
  /** The commit, plugin, invocation, allocation or token that the action is about, if any. */
  target: string | null;
}
