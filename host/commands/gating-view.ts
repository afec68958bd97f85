import type { CallEntry } from '../../station/invoke/call-log.js';
import type { InvocationSummary } from '../../station/invoke/records.js';

/** What happened around a tool call, in order. */
export function gatingLines({ tool_gates = [], approvals = [], hooks = [] }: CallEntry<InvocationSummary>): string[] {
  const rulings = tool_gates.map(({ plugin, decision, invocation }) => ({
    at: invocation?.started_at ?? '',
    text: `tool gate ${plugin}: ${decision}${invocation ? `, id ${invocation.id}` : ''}`,
  }));
  const decisions = approvals.map(({ decision, by, why, at }) => ({
    at,
    text: `${decision === 'approve' ? 'approved' : 'denied'} by ${by} at ${at.slice(0, 19)}Z${why ? `: ${why}` : ''}`,
  }));
  return [
    ...[...decisions, ...rulings].sort((a, b) => a.at.localeCompare(b.at)).map(({ text }) => text),
    ...hooks.map(({ plugin, state, id }) => `hook ${plugin}: ${state}, id ${id}`),
  ];
}
