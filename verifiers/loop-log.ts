// The checks that `loop-contract` makes on a run's log. A `Fault` describes a violation, or is undefined if none.
import type { RunEvent } from '../schemas/run.js';
import type { Probe, ProbedRun } from '../schemas/verifier.js';
import { difference } from './difference.js';

export type Fault = string | undefined;

const ORDER = /^(turn_started (step_started inference (tool_call tool_result )*step_ended )+turn_ended )+run_ended$/;
const STEP_REASONS = ['tool_calls', 'text', 'cut_short'];

export function eventsOf<Type extends RunEvent['type']>(
  { events }: ProbedRun,
  type: Type,
): Extract<RunEvent, { type: Type }>[] {
  return events.filter((event): event is Extract<RunEvent, { type: Type }> => event.type === type);
}

export function differs(what: string, expected: unknown, actual: unknown): Fault {
  const found = difference(JSON.parse(JSON.stringify(expected)), JSON.parse(JSON.stringify(actual)));
  return found && `${what}: expected ${JSON.stringify(found.expected)}, but got ${JSON.stringify(found.actual)}`;
}

export function endingOf(run: ProbedRun): string {
  const error = eventsOf(run, 'run_ended')[0]?.error;
  return error && run.state !== 'cancelled' ? `${run.state} (${error.message.slice(0, 300)})` : run.state;
}

export function identityFault(run: ProbedRun, sha256: string): Fault {
  const deciders = [...new Set(eventsOf(run, 'decided').map((event) => event.sha256))];
  return differs('the digests that chose its actions', [sha256], deciders);
}

export function orderFault({ events }: ProbedRun): Fault {
  const order = events
    .map(({ type }) => type)
    .filter((type) => /^(turn_|step_|inference|tool_call|tool_result|run_ended)/.test(type))
    .join(' ');
  return ORDER.test(order) ? undefined : `its events came as ${order.slice(0, 400)}`;
}

export function pairingFault(run: ProbedRun, reason: string): Fault {
  const counted = (numbers: number[]): number[] => numbers.map((_number, index) => index + 1);
  const [steps, turns, numbers] = [
    eventsOf(run, 'step_started').map(({ step }) => step),
    eventsOf(run, 'turn_started').map(({ turn }) => turn),
    run.events.map(({ number }) => number),
  ];
  const illegal = eventsOf(run, 'step_ended').find((event) => !STEP_REASONS.includes(event.reason));
  return (
    differs('its ending', reason, endingOf(run)) ??
    differs('event numbers', counted(numbers), numbers) ??
    differs('step numbers', counted(steps), steps) ??
    differs('turn numbers', counted(turns), turns) ??
    differs(
      'steps that ended',
      steps,
      eventsOf(run, 'step_ended').map(({ step }) => step),
    ) ??
    differs(
      'turns that ended',
      turns,
      eventsOf(run, 'turn_ended').map(({ turn }) => turn),
    ) ??
    differs('the end of its last turn', reason, eventsOf(run, 'turn_ended').at(-1)?.reason ?? null) ??
    (illegal && `a step ended for the reason ${illegal.reason}`)
  );
}

/** The replayed log must match the last messages sent to the model, apart from reminders that the loop added. */
export function replayFault({ requests, events }: Probe['run'], stored: ProbedRun): Fault {
  const replied = stored.messages.map(({ role }) => role).lastIndexOf('assistant');
  return (
    differs('the stored events', events, stored.events) ??
    differs(
      'the replayed conversation',
      requests.at(-1)?.messages.slice(0, replied) ?? [],
      stored.messages.slice(0, Math.max(replied, 0)),
    )
  );
}

export function resultFault(run: ProbedRun, outcomes: string[]): Fault {
  const asked = eventsOf(run, 'inference').flatMap(({ tool_calls }) => tool_calls.map(({ id }) => id));
  const results = eventsOf(run, 'tool_result');
  if (new Set(asked).size < asked.length) return 'two tool calls have one id';
  const outcomeOf = (id: string): string =>
    results
      .filter((result) => result.id === id)
      .map(({ error }) => error?.code ?? 'ok')
      .join(' and ') || 'no result';
  return (
    differs('the results of its tool calls', outcomes, asked.map(outcomeOf)) ??
    differs('the number of results', asked.length, results.length)
  );
}

/** The kinds of event, and the hook points that an observing plugin was called at. */
export function observed(run: ProbedRun): string[] {
  return [
    ...new Set([
      ...run.events.map(({ type }) => type),
      ...eventsOf(run, 'action').map(({ data }) => `hook ${data as string}`),
    ]),
  ];
}

export function usageFault(run: ProbedRun): Fault {
  const total = (key: 'input_tokens' | 'output_tokens'): number =>
    eventsOf(run, 'inference').reduce((sum, { usage }) => sum + usage[key], 0);
  return differs(
    'the usage that it reports',
    { input_tokens: total('input_tokens'), output_tokens: total('output_tokens') },
    eventsOf(run, 'run_ended')[0]?.usage ?? null,
  );
}
