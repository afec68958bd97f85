// What commands can ask of the owner about runs. Each event comes back as progress, in JSON.
import type { Watch } from '../../reconciler/gate/gate.js';
import { StationError } from '../../schemas/errors.js';
import { isManifest } from '../../schemas/generated/validators.js';
import type { Json } from '../../schemas/json.js';
import { violationText } from '../../schemas/violation.js';
import type { Addition, Audience, RunRequest, RunResult } from '../../station/run/runs.js';
import type { Owner } from '../owner.js';

/** A manifest as its author writes it, and the artifact in base64. */
export interface SentAddition {
  manifest: object;
  bytes: string;
  config?: Json;
}

export interface RunOperations {
  run(request: Omit<RunRequest, 'additions'> & { additions: SentAddition[] }, watch: Watch): Promise<RunResult>;
  run_resume(request: { id: string }, watch: Watch): Promise<RunResult>;
}

function additionOf({ manifest, bytes, config }: SentAddition): Addition {
  if (!isManifest(manifest))
    throw new StationError(
      'value_invalid',
      `the manifest of an added plugin is not valid: ${violationText(isManifest)}`,
    );
  return { manifest, bytes: Buffer.from(bytes, 'base64'), config };
}

export function runOperations({ station, events }: Owner): RunOperations {
  const audience = (watch: Watch): Audience => ({
    signal: watch.signal,
    onEvent: (event, run) => watch.progress(JSON.stringify({ run, ...event })),
    onInvocation: (invocation) => events.emit('invocation', invocation),
  });
  return {
    run: async ({ additions, ...request }, watch) =>
      station.runs.start({ ...request, additions: additions.map(additionOf) }, audience(watch)),
    run_resume: ({ id }, watch) => station.runs.resume(id, audience(watch)),
  };
}
