// How a candidate's run of one sample differs from its predecessor's two. All that this finds may hold live data.
import type { Json } from '../../../schemas/json.js';
import type { NotReplayed } from '../../../schemas/verifier.js';
import { Baseline, changes } from './baseline.js';
import { type Fact, factsOf } from './facts.js';
import type { Played, SampledCall } from './player.js';

export interface Outcome {
  call: SampledCall;
  /** New effects, a loss of state, and a failure of what worked. */
  differences: Fact[];
  /** What is reported, and passes. */
  changed: { name: string; before: Json; after: Json } | undefined;
  /** Why the call did not go as it had live. What it did do is compared all the same. */
  not_replayed: NotReplayed | undefined;
}

/** An error's message can tell of paths and logs, which differ between two stations. */
const resultOf = ({ output, error }: Played): Json => output ?? error?.code ?? null;

function whyNotReplayed(call: SampledCall, runs: Played[]): NotReplayed | undefined {
  const connects = ({ effects }: Played): boolean =>
    effects.some(({ target, outcome }) => outcome === 'service_unavailable' && /^(DNS|CONNECT) /.test(target));
  if (runs.some(connects)) return 'connections';
  if (runs.some(({ unanswered }) => unanswered)) return 'unanswered';
  return runs.some(({ error }) => (error !== null) !== call.failed) ? 'not_reproduced' : undefined;
}

/** Only the sizes count, so a candidate may rename its files, or write them in another format. */
function lossOfState({ state: { before, after } }: Played, predecessor: Played[]): Fact[] {
  const kept = Math.min(before, ...predecessor.map(({ state }) => state.after));
  return after < kept / 2 ? [{ kind: 'state', parts: [], name: '', value: `leaves ${after} of ${before} bytes` }] : [];
}

export function outcomeOf(call: SampledCall, first: Played, candidate: Played, second: Played): Outcome {
  const baseline = new Baseline(factsOf(call, first), factsOf(call, second));
  const facts = factsOf(call, candidate);
  const differences = [...baseline.newAmong(facts), ...lossOfState(candidate, [first, second])];
  // No sample can answer a new request, so a failure that follows one says nothing of the candidate.
  const lacksAnswer =
    differences.some(({ kind }) => kind === 'request' || kind === 'host') && whyNotReplayed(call, [candidate]);
  const isExcused = lacksAnswer === 'connections' || lacksAnswer === 'unanswered';
  if (candidate.error && !first.error && !second.error && !isExcused)
    differences.push({
      kind: 'fails',
      parts: [],
      name: '',
      value: `${candidate.error.code}: ${candidate.error.message}`,
    });

  const field = baseline.changedField(facts);
  const changed = [
    field && {
      name: `the ${field.after.kind} \`${field.after.name}\``,
      before: field.before.value ?? null,
      after: field.after.value ?? null,
    },
    changes(resultOf(candidate), resultOf(first), resultOf(second)) && {
      name: 'the output',
      before: resultOf(first),
      after: resultOf(candidate),
    },
    changes(candidate.written, first.written, second.written) && {
      name: 'the files written',
      before: first.written,
      after: candidate.written,
    },
    changes(candidate.state.files, first.state.files, second.state.files) && {
      name: 'the state',
      before: first.state.files,
      after: candidate.state.files,
    },
  ].find(Boolean);
  return {
    call,
    differences,
    changed: changed || undefined,
    not_replayed: whyNotReplayed(call, [first, second]) ?? (isExcused ? lacksAnswer : undefined),
  };
}
