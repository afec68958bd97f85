// K12. The probe's `compare`: plays a plugin's samples to its predecessor, to the candidate, and to the predecessor again.
// The candidate comes between the two, so whatever a passing second changes for it also differs between them.
import { givesCommand } from '../../../schemas/documents.js';
import { nextAfter, problem, StationError } from '../../../schemas/errors.js';
import { groupBy } from '../../../schemas/group.js';
import { same } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { isRemote } from '../../../schemas/remote.js';
import type { Comparison, NotReplayed } from '../../../schemas/verifier.js';
import type { Serving } from '../../../station/registry/registry.js';
import { inTurns } from '../../../station/samples/selection.js';
import type { Station } from '../../../station/station.js';
import type { PreparedChange } from '../../plan/proposal.js';
import { changesOf, differencesOf } from './findings.js';
import { type Outcome, outcomeOf } from './outcome.js';
import { type Played, Player, type SampledCall } from './player.js';

function whySkipped({ lane }: Station, { manifest, before }: PreparedChange): Comparison['skipped'] {
  if (lane !== 'live') return 'no_station';
  if (!before) return 'first_install';
  if (isRemote(manifest) || isRemote(before.manifest)) return 'remote';
  const [now, was] = [manifest, before.manifest].map(({ sha256, runtime, run }) => ({ sha256, runtime, run }));
  return same(now, was) ? 'same_code' : null;
}

/** The commands take turns, so that a replay which runs out of time has still tried each. */
function samplesOf(
  { samples }: Station,
  { plugin, manifest, grant, before }: PreparedChange,
): { calls: SampledCall[]; left_out: NotReplayed[] } {
  const found = { calls: [] as SampledCall[], left_out: [] as NotReplayed[] };
  for (const { invocation, command, failed } of inTurns(samples.of(plugin).reverse(), (one) => one.command)) {
    const sample = samples.get(invocation) ?? 'too_large';
    // A command that is only withheld is played, since a later grant can give it back without a replay.
    const isDropped = !manifest.commands.includes(command) && !givesCommand(grant, command);
    if (isDropped || !before?.manifest.commands.includes(command)) found.left_out.push('not_granted');
    else if (sample === 'too_large') found.left_out.push(sample);
    else found.calls.push({ ...sample, invocation, command, failed: failed === 1 });
  }
  return found;
}

/** Plays no further call once `most_ms` have passed. A command that hangs is not given its other samples, which would each take as long. */
async function playAll(
  station: Station,
  subject: Pick<Serving, 'manifest' | 'grant'>,
  calls: SampledCall[],
  { signal, most_ms = Infinity }: { signal: AbortSignal; most_ms?: number },
): Promise<Played[]> {
  const [player, began] = [new Player(station, subject, calls), performance.now()];
  const played: Played[] = [];
  const hanging = new Map<string, Played>();
  try {
    for (const [index, call] of calls.entries()) {
      if (index > 0 && performance.now() - began > most_ms) break;
      const linger_ms = index === 0 || index === calls.length - 1 ? LIMITS.replay_settle_ms : LIMITS.replay_linger_ms;
      const one = hanging.get(call.command) ?? (await player.play(call, linger_ms, signal));
      const { code } = one.error ?? {};
      // R9. A fault of the machine must not become a verdict. Its message may quote a call.
      if (one.error && isOutage(one, call))
        throw StationError.from(problem(one.error.code, `a replayed call ended with ${code}`));
      if (code === 'timed_out') hanging.set(call.command, { ...one, effects: [], requests: [] });
      played.push(one);
    }
    return played;
  } finally {
    await player.close();
  }
}

/** A plugin may pass on a service's failure, which here is a sample's answer, or the lack of one. */
function isOutage({ error, requests }: Played, { exchanges }: SampledCall): boolean {
  if (!error || nextAfter(error) !== 'wait') return false;
  return (
    error.code !== 'service_unavailable' &&
    !(requests.length > 0 && exchanges.some((one) => 'error' in one && one.error.code === error.code))
  );
}

async function outcomesOf(
  station: Station,
  prepared: PreparedChange,
  before: Serving,
  all: SampledCall[],
  signal: AbortSignal,
): Promise<Outcome[]> {
  // Only the predecessor's speed decides how many calls are played, or a candidate could be slow in order to be spared some.
  const first = await playAll(station, before, all, { signal, most_ms: LIMITS.replay_ms });
  const calls = all.slice(0, first.length);
  const candidate = await playAll(station, prepared, calls, { signal });
  const second = await playAll(station, before, calls, { signal });
  return calls.flatMap((call, at) =>
    first[at] && candidate[at] && second[at] ? outcomeOf(call, first[at], candidate[at], second[at]) : [],
  );
}

const counted = <Key extends string>(keys: Key[]): Partial<Record<Key, number>> =>
  Object.fromEntries([...groupBy(keys, (key) => key)].map(([key, { length }]) => [key, length])) as Partial<
    Record<Key, number>
  >;

/** `accept` are the lines of the suite that judges the candidate. */
export async function compare(
  station: Station,
  prepared: PreparedChange,
  accept: string[],
  signal: AbortSignal,
): Promise<Comparison> {
  const { manifest, before } = prepared;
  const skipped = whySkipped(station, prepared);
  const { calls, left_out } = skipped ? { calls: [], left_out: [] } : samplesOf(station, prepared);
  const outcomes = before && calls.length > 0 ? await outcomesOf(station, prepared, before, calls, signal) : [];
  const isDifferent = outcomes.some(({ differences }) => differences.length > 0);
  const judged = isDifferent
    ? await differencesOf(prepared, station.artifacts.get(manifest.sha256).read(), outcomes, accept)
    : [];
  const findings = [...judged.map(({ finding }) => finding), ...changesOf(outcomes)];
  if (!skipped) station.samples.keepFindings(manifest, findings.slice(0, LIMITS.replay_findings));

  const lines = [...new Map(judged.map((one) => [one.published.line, one])).values()];
  const open = lines.filter(({ finding }) => !finding.accepted).map(({ published }) => published);
  const whole = outcomes.filter(({ not_replayed, differences }) => !not_replayed && differences.length === 0);
  const late = calls.slice(outcomes.length).map((): NotReplayed => 'out_of_time');
  return {
    skipped,
    counts: {
      calls: calls.length + left_out.length,
      alike: whole.filter(({ changed }) => !changed).length,
      changed: whole.filter(({ changed }) => changed).length,
      not_replayed: counted([...left_out, ...late, ...outcomes.flatMap(({ not_replayed }) => not_replayed ?? [])]),
      accepted: lines.length - open.length,
      differences: counted(open.map(({ kind }) => kind)),
    },
    first: open[0] ?? null,
  };
}
