import { sha256 } from '../../schemas/digest.js';
import type { Description, RuntimeName } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { isDescription } from '../../schemas/generated/validators.js';
import type { Json } from '../../schemas/json.js';
import { limitsFor } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import { violationText } from '../../schemas/violation.js';
import { execute } from '../execute.js';
import type { Call, Runtimes } from '../ports/runtime.js';

/** K1. `describe` and `resolve` get no capabilities. */
export async function withoutCapabilities(
  runtimes: Runtimes,
  runtime: RuntimeName,
  call: Omit<Call, 'perform'>,
): Promise<Json> {
  const perform = (): Promise<never> =>
    Promise.reject(new StationError('capability_denied', 'describe and resolve have no capabilities'));
  const { output, error } = await execute(runtimes, runtime, { ...call, perform });
  if (error) throw StationError.from(error);
  return output;
}

/** Asks an artifact what it is. */
export async function describe(
  runtimes: Runtimes,
  runtime: RuntimeName,
  call: Omit<Call, 'entry' | 'perform'>,
): Promise<Description> {
  const description: unknown = await withoutCapabilities(runtimes, runtime, { ...call, entry: { kind: 'describe' } });
  if (isDescription(description)) return description;
  throw new StationError('description_invalid', `describe returned no description: ${violationText(isDescription)}`);
}

/** As `describe`, for bytes that no station holds. */
export function describeArtifact(
  runtimes: Runtimes,
  { runtime, bytes }: { runtime: RuntimeName; bytes: Uint8Array },
): Promise<Description> {
  const artifact = { sha256: sha256(bytes), read: () => bytes };
  const { signal } = new AbortController();
  return describe(runtimes, runtime, { artifact, limits: limitsFor(runtime, {}), lane: 'probe', signal });
}

export function requireCommands(description: Description, declared: string[]): void {
  const described = description.commands.map(({ name }) => name);
  const differences = [
    ...described.filter((name) => !declared.includes(name)).map((name) => `describes ${name}, which is not declared`),
    ...declared.filter((name) => !described.includes(name)).map((name) => `does not describe ${name}`),
    ...described.filter((name, index) => described.indexOf(name) !== index).map((name) => `describes ${name} twice`),
  ];
  if (differences.length > 0)
    throw new StationError('commands_differ', clip(`the artifact ${differences.join('; ')}`, 500));
}
