import { within } from '../../schemas/abort.js';
import { sha256 } from '../../schemas/digest.js';
import type { Description, PinnedTool, RuntimeName, ServerRun } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { isDescription } from '../../schemas/generated/validators.js';
import { type Json, same } from '../../schemas/json.js';
import { limitsFor } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import { violationText } from '../../schemas/violation.js';
import { execute } from '../execute.js';
import type { Call, ExecutionPorts, Ports, Runtimes, ServerStart } from '../ports.js';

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

/** K1. What a server lists when it has no files, state, network or real secret. */
export async function toolsOf(
  { servers, directories }: ExecutionPorts,
  start: Pick<ServerStart, 'artifact' | 'run' | 'secrets' | 'limits'>,
  signal: AbortSignal,
): Promise<PinnedTool[]> {
  const [path, state] = [await directories.create([]), await directories.create([])];
  try {
    const server = await servers.start({ ...start, workspace: { path, writable: false }, state });
    return await within(start.limits.timeout_ms, signal, server.tools()).finally(() => server.end());
  } finally {
    await Promise.all([directories.remove(path), directories.remove(state)]);
  }
}

/** As `toolsOf`, for bytes that no station holds. */
export function listServerTools(
  ports: Ports,
  { bytes, run }: { bytes: Uint8Array; run: ServerRun },
): Promise<PinnedTool[]> {
  const artifact = { sha256: sha256(bytes), read: () => bytes };
  const limits = limitsFor('mcp-stdio', {});
  return toolsOf(ports, { artifact, run, secrets: {}, limits }, new AbortController().signal);
}

/** The error quotes only pinned names, since nothing else that a server lists may reach a client. */
export function requireTools(listed: PinnedTool[], pinned: PinnedTool[]): void {
  const differences = pinned.flatMap(({ name, description, input_schema }) => {
    const tool = listed.find((one) => one.name === name);
    if (!tool) return `does not list ${name}`;
    if (tool.description !== description) return `describes ${name} in other words`;
    return same(tool.input_schema, input_schema) ? [] : `gives ${name} another schema`;
  });
  if (listed.length > pinned.length) differences.push('lists more tools than are pinned');
  if (differences.length > 0) throw new StationError('tools_differ', clip(`the server ${differences.join('; ')}`, 500));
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
