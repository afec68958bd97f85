// The probe's `run`: a loop drives the real kernel, with a scripted model and tools that succeed, fail and hang.
import { sha256 } from '../../schemas/digest.js';
import type { Environment, Grant, HookPoint, Manifest, ProbeRequest } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { ModelReply, ModelRequest } from '../../schemas/run.js';
import type { Probe, ProbedRun } from '../../schemas/verifier.js';
import type { DisposableStation } from '../../station/disposable.js';
import type { ServiceAdapter } from '../../station/ports.js';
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
  const bound =
    id === 'probe-observer'
      ? { hooks: POINTS, state_keys: { any: true as const }, action_kinds: { any: true as const } }
      : undefined;
  const pin = { runtime: 'javascript', artifact: id, sha256: sha256(code) } as const;
  const manifest: Manifest = {
    kind: 'Plugin',
    api_version: 1,
    id,
    version: '1',
    ...pin,
    commands,
    capabilities: [],
    target_kind: 'tool',
    requires: [],
    claims: [],
    bound,
  };
  const grant: Grant = {
    kind: 'Grant',
    api_version: 1,
    plugin: id,
    capabilities: [],
    disabled: false,
    limits,
    services: [],
    intercepts: true,
    secrets: {},
  };
  station.artifacts.put(Buffer.from(code));
  station.serve(manifest, grant, description);
}

function environmentFor(loop: string): Environment {
  const model_document = {
    kind: 'Service',
    api_version: 1,
    id: 'script',
    model: { base_url: 'script', models: MODELS },
  } as const;
  const agent = { loop, model: 'script', max_steps: MAX_STEPS };
  return {
    kind: 'Environment',
    api_version: 1,
    id: 'probe',
    plugins: [loop, ...FIXTURES.map(({ id }) => id)],
    config: {},
    agent,
    model_document,
  };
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
      return {
        model: name,
        text: '',
        tool_calls: [],
        ...line,
        usage: { input_tokens: 10 * requests.length, output_tokens: requests.length },
        truncated: false,
      };
    },
  };
  station.services.model = model;

  const cancel = new AbortController();
  const onStop = (): void => cancel.abort();
  signal.addEventListener('abort', onStop);
  const listener = {
    signal: cancel.signal,
    onEvent: ({ type }: { type: string }) => type === cancel_on && setImmediate(onStop),
    onInvocation: () => {},
  };
  const request = {
    environment: 'probe',
    task: 'Do what the script says.',
    allocation: 'default',
    caller: 'probe',
    additions: [],
  };
  const { id } = await (resume ? station.runs.resume(resume, listener) : station.runs.start(request, listener)).finally(
    () => signal.removeEventListener('abort', onStop),
  );
  return { ...readRun(station, id), requests };
}
