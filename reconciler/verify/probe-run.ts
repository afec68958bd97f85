// The probe's `run`: a loop drives the real kernel, with a scripted model and tools that succeed, fail and hang.
import { sha256 } from '../../schemas/digest.js';
import {
  type Environment,
  type Grant,
  type HookPoint,
  type Manifest,
  type ProbeRequest,
  RESOLVE,
} from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { ModelReply, ModelRequest } from '../../schemas/run.js';
import type { Probe, ProbedRun } from '../../schemas/verifier.js';
import type { DisposableStation } from '../../station/disposable.js';
import type { ServiceAdapter } from '../../station/ports/services.js';
import { replay } from '../../station/run/state.js';
import type { Station } from '../../station/station.js';

const POINTS: HookPoint[] = ['step-start', 'before-inference', 'after-inference', 'after-tool', 'step-end'];
const MODELS = ['default', 'other'];
const MAX_STEPS = 6;

interface Fixture {
  id: string;
  commands: string[];
  body: string;
  limits: Grant['limits'];
}

const FIXTURES: Fixture[] = [
  {
    id: 'probe-tools',
    commands: ['probe.echo', 'probe.fail', 'probe.hang'],
    body: `if (command === 'probe.fail') throw new Error('it fails'); while (command === 'probe.hang'); return input;`,
    limits: { fuel: 1e15 },
  },
  { id: 'probe-slow', commands: ['probe.slow'], body: 'for (;;);', limits: { fuel: 1e15, timeout_ms: 50 } },
  {
    id: 'probe-observer',
    commands: ['probe.observe', 'resolve'],
    body: `if (command !== 'resolve') return { state: { seen: (input.state.seen ?? 0) + 1 }, actions: [{ kind: 'probe.saw', data: input.point }] };
      return { state_keys: ['seen'], action_kinds: ['probe.saw'], hooks: ${JSON.stringify(POINTS)}.map((point) => ({ point, command: 'probe.observe' })) };`,
    limits: {},
  },
];

function install(station: DisposableStation, { id, commands, body, limits }: Fixture): void {
  const description = { api_version: 1 as const, commands: commands.map((name) => ({ name })) };
  const code = `export const describe = () => (${JSON.stringify(description)});\nexport function invoke(command, input) { ${body} }`;
  const any = { any: true } as const;
  const bound = commands.includes(RESOLVE) ? { hooks: POINTS, state_keys: any, action_kinds: any } : undefined;
  const pin = { runtime: 'javascript', artifact: id, sha256: sha256(code) } as const;
  const fields = { id, version: '1', commands, capabilities: [], target_kind: 'tool', requires: [], claims: [], bound };
  const manifest: Manifest = { kind: 'Plugin', api_version: 1, ...pin, ...fields };
  const given = { capabilities: [], disabled: false, limits, services: [], intercepts: true, secrets: {} };
  const grant: Grant = { kind: 'Grant', api_version: 1, plugin: id, ...given };
  station.artifacts.put(Buffer.from(code));
  station.serve(manifest, grant, description);
}

function environmentFor(loop: string): Environment {
  const model = { base_url: 'script', models: MODELS };
  const model_document = { kind: 'Service', api_version: 1, id: 'script', model } as const;
  const agent = { loop, model: 'script', max_steps: MAX_STEPS };
  const plugins = [loop, ...FIXTURES.map(({ id }) => id)];
  return { kind: 'Environment', api_version: 1, id: 'probe', plugins, config: {}, agent, model_document };
}

export function readRun({ runs: { log } }: Station, id: string): ProbedRun {
  const events = log.events(id);
  return { id, state: log.get(id).state, events, messages: replay(events).messages };
}

/** When the script runs out, the run pauses. */
export async function probeRun(
  station: DisposableStation,
  loop: string,
  { script, resume, cancel_on }: Extract<ProbeRequest, { do: 'run' }>,
  signal: AbortSignal,
): Promise<Probe['run']> {
  if (!station.environments.get('probe')) for (const fixture of FIXTURES) install(station, fixture);
  station.environments.set('probe', environmentFor(loop));

  const requests: Probe['run']['requests'] = [];
  const model: ServiceAdapter<unknown> = {
    unavailable: async () => undefined,
    summary: () => '',
    async call(_settings, given): Promise<ModelReply> {
      const { model: name = MODELS[0] ?? '', messages } = given as unknown as ModelRequest;
      const line = script[requests.length];
      if (!line) throw new StationError('service_unavailable', 'the script has run out');
      requests.push({ model: name, messages: structuredClone(messages) });
      const usage = { input_tokens: 10 * requests.length, output_tokens: requests.length };
      return { model: name, text: '', tool_calls: [], ...line, usage, truncated: false };
    },
  };
  station.services.model = model;

  const cancel = new AbortController();
  const listener = {
    signal: AbortSignal.any([signal, cancel.signal]),
    onEvent: ({ type }: { type: string }) => type === cancel_on && setImmediate(() => cancel.abort()),
    onInvocation: () => {},
  };
  const request = { environment: 'probe', task: 'Do what the script says.', allocation: 'default', caller: 'probe' };
  const { runs } = station;
  const { id } = await (resume ? runs.resume(resume, listener) : runs.start({ ...request, additions: [] }, listener));
  return { ...readRun(station, id), requests };
}
