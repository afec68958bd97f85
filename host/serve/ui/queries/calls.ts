// The record of calls: over time, as a list, and one by one.
import { StationError } from '../../../../schemas/errors.js';
import { membersOf, text } from '../../../../schemas/guards.js';
import { LIMITS } from '../../../../schemas/limits.js';
import { clip } from '../../../../schemas/text.js';
import { type CallEntry, type CallFilter, CallLog } from '../../../../station/invoke/call-log.js';
import { wasRefused } from '../../../../station/invoke/effects.js';
import type { InvocationRecord, InvocationSummary } from '../../../../station/invoke/records.js';
import { type Home, readHome } from '../../../home/home.js';
import { type DiffRow, liveRows } from '../../../home/diff-remarks.js';
import { liveDiff } from '../../../home/live-diff.js';
import { firstDiffs } from './diffs.js';

const SPANS = {
  hour: { intervals: 60, interval_ms: 60_000 },
  day: { intervals: 48, interval_ms: 1_800_000 },
  month: { intervals: 30, interval_ms: 86_400_000 },
};

export type Span = keyof typeof SPANS;

export interface Activity {
  span: Span;
  intervals: ({ since: string; until: string } & ReturnType<CallLog['count']>)[];
}

/** Without a span it gives the last day, or the last hour if no call is older. */
export function activity(home: Home, request: { span?: Span }): Activity {
  return readHome(home, (store) => {
    const log = new CallLog(store);
    const isYoung = (log.firstStart() ?? ':') > new Date(Date.now() - 3_600_000).toISOString();
    const span = request.span ?? (isYoung ? 'hour' : 'day');
    const { intervals, interval_ms } = SPANS[span];
    const first = Math.floor(Date.now() / interval_ms) + 1 - intervals;
    const startOf = (index: number): string => new Date((first + index) * interval_ms).toISOString();
    return {
      span,
      intervals: Array.from({ length: intervals }, (_, index) => {
        const [since, until] = [startOf(index), startOf(index + 1)];
        return { since, until, ...log.count(since, until) };
      }),
    };
  });
}

export type CallRow = Pick<
  InvocationSummary,
  'id' | 'state' | 'command' | 'plugin' | 'caller' | 'environment' | 'started_at' | 'ended_at' | 'parent'
> & { code: string | undefined };

export function calls(home: Home, filter: CallFilter): { rows: CallRow[]; has_older: boolean } {
  const found = readHome(home, (store) => new CallLog(store).latest(filter, LIMITS.ui_rows + 1));
  const rows = found
    .slice(0, LIMITS.ui_rows)
    .map(({ id, state, command, plugin, caller, environment, started_at, ended_at, parent, error }) => {
      return { id, state, command, plugin, caller, environment, started_at, ended_at, parent, code: error?.code };
    });
  return { rows, has_older: found.length > rows.length };
}

/** A tool gate, an approval or a hook. */
export interface CallStep {
  kind: 'tool gate' | 'approval' | 'hook';
  at: string;
  /** The plugin, or the operator. */
  by: string;
  outcome: string;
  reason: string | null;
  invocation: string | undefined;
}

export interface CallDetail extends Omit<InvocationRecord, 'gating' | 'effects'> {
  steps: CallStep[];
  /** What was refused comes first, and files that were only read last. */
  effects: InvocationRecord['effects'];
  effect_count: number;
  /** What it changed in a live folder. */
  changes: DiffRow[];
  change_count: number;
  undone: { by: string; at: string } | null;
}

const EFFECTS_SHOWN = 500;

function stepsOf({ tool_gates = [], approvals = [], hooks = [] }: CallEntry<InvocationRecord>): CallStep[] {
  // After an approval the tool gates are asked again. One that still says `wait` has had its answer, unless another was asked for.
  const isApproved = (gate: string, at: string): boolean => {
    const last = approvals.findLast((approval) => approval.gate === gate);
    return last?.decision === 'approve' && last.at <= at;
  };
  const rulings = tool_gates.map(({ plugin, decision, invocation }): CallStep => {
    const { reason } = membersOf(invocation?.output);
    const why = text(reason) ? reason : (invocation?.error?.message ?? null);
    return {
      kind: 'tool gate',
      at: invocation?.started_at ?? '',
      by: plugin,
      outcome: decision === 'wait' && isApproved(plugin, invocation?.started_at ?? '') ? 'already approved' : decision,
      reason: why,
      invocation: invocation?.id,
    };
  });
  const decisions = approvals.map(({ decision, by, why, at }): CallStep => {
    return {
      kind: 'approval',
      at,
      by,
      outcome: decision === 'approve' ? 'approved' : 'denied',
      reason: why,
      invocation: undefined,
    };
  });
  const reactions = hooks.map(({ plugin, state, id, started_at, error }): CallStep => {
    return { kind: 'hook', at: started_at, by: plugin, outcome: state, reason: error?.message ?? null, invocation: id };
  });
  return [...[...decisions, ...rulings].sort((a, b) => a.at.localeCompare(b.at)), ...reactions];
}

function importance({ kind, outcome }: InvocationRecord['effects'][number]): number {
  return wasRefused(outcome) ? 2 : Number(!['read', 'list'].includes(kind));
}

/**
 * With `own`, only a call of that caller is found. Its tool gates and hooks then show their outcomes alone, since they hold the
 * environment's config. It has no patches either, since those hold what the caller may never have been able to read.
 */
export function call(
  home: Home,
  { id, own, since = '' }: { id: string } & Pick<CallFilter, 'own' | 'since'>,
): CallDetail {
  return readHome(home, (store) => {
    const found = new CallLog(store).get(id);
    if (!found || found.started_at < since || (own !== undefined && (found.caller !== own || found.parent)))
      throw new StationError('invocation_unknown', `there is no call ${clip(id, 80)}`, {
        hint: 'its record may have been collected',
      });
    const { tool_gates: _gates, approvals: _approvals, hooks: _hooks, effects, ...record } = found;
    const { changes = [], undone = null } = liveDiff(store, id, own === undefined ? LIMITS.ui_rows : 0) ?? {};
    const rows = liveRows(changes).map((row) => (own === undefined ? row : { ...row, remark: '' }));
    const outcomeOf = (step: CallStep): CallStep =>
      own === undefined || step.kind === 'approval' ? step : { ...step, reason: null, invocation: undefined };
    return {
      ...record,
      steps: stepsOf(found).map(outcomeOf),
      effects: effects.toSorted((a, b) => importance(b) - importance(a)).slice(0, EFFECTS_SHOWN),
      effect_count: effects.length,
      changes: firstDiffs(rows),
      change_count: rows.length,
      undone,
    };
  });
}
