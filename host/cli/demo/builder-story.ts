// An agent changes its own loop: it proposes, is rejected, reads why, and proposes again.
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { parse, stringify } from 'yaml';
import type { Status } from '../../../reconciler/report/status.js';
import { sha256, short } from '../../../schemas/digest.js';
import { StationError } from '../../../schemas/errors.js';
import type { RunEvent } from '../../../schemas/run.js';
import { LOOP, TASKS } from './script.js';
import { type DemoShell, EXAMPLES } from './shell.js';

function expect(holds: unknown, lock: string): asserts holds {
  if (!holds) throw new StationError('demo_failed', `it is not so that ${lock}`);
}

function writeConfig(stage: DemoShell, base_url: string): void {
  for (const path of ['station.yaml', '.gitattributes', 'contracts', 'verifiers'])
    cpSync(join(EXAMPLES, 'station-config', path), join(stage.config, path), { recursive: true });
  for (const name of [LOOP, 'plugin-builder'])
    cpSync(join(EXAMPLES, 'plugins', name), stage.config, { recursive: true });

  const file = join(stage.config, '..', 'builder-key');
  stage.makeKey(file);
  const { builder } = parse(readFileSync(join(stage.config, 'services/builder.yaml'), 'utf8')) as { builder: object };
  const write = (path: string, kind: string, fields: object): void =>
    writeFileSync(join(stage.config, path), stringify({ kind, api_version: 1, ...fields }));
  write('services/builder.yaml', 'Service', { id: 'builder', builder: { ...builder, key: { file } } });
  write('services/scripted.yaml', 'Service', { id: 'scripted', model: { base_url, models: ['scripted'] } });
  write('environments/builder.yaml', 'Environment', {
    id: 'builder',
    plugins: [LOOP, 'plugin-builder'],
    agent: { loop: LOOP, model: 'scripted' },
  });
}

/** Gives the run's log. */
function run(stage: DemoShell, task: string): RunEvent[] {
  stage.station(['run', 'builder', task]);
  const { runs } = stage.ask<{ runs: { id: string }[] }>(['runs']);
  const { events } = stage.ask<{ events: RunEvent[] }>(['runs', runs.at(-1)?.id ?? '']);
  expect(!events.some((event) => event.type === 'tool_result' && event.error), 'every tool call succeeded');
  return events;
}

function mergeProposal(stage: DemoShell, events: RunEvent[]): void {
  const last = events.findLast((event) => event.type === 'tool_result');
  const { branch } = (last?.output ?? {}) as { branch?: string };
  expect(branch, 'the run froze a proposal');
  stage.git('diff', `main...${branch}`, '--', 'sources');
  stage.git('merge', '--quiet', '--no-ff', '--no-edit', branch);
}

/** Says, from a run's log, which loop chose its actions. */
function showLoop(stage: DemoShell, events: RunEvent[], version: string, digest: string): void {
  const decisions = events.filter((event) => event.type === 'decided');
  expect(decisions.length > 0 && decisions.every((event) => event.sha256 === digest), `${version} drove the run`);
  stage.say(`The run's log: ${LOOP} ${version} (${short(digest)}) made all ${decisions.length} of its decisions.`);
}

function tell(stage: DemoShell, base_url: string): void {
  const loopDigest = (): string => sha256(readFileSync(join(stage.config, `artifacts/${LOOP}.js`)));

  stage.say(`The model here is scripted: a server at ${base_url} that plays fixed moves until the demo ends.`);
  stage.say('1. A station runs the default loop, and a builder that may propose changes to it.');
  writeConfig(stage, base_url);
  stage.git('init', '--quiet', '--initial-branch=main');
  stage.commit('Run the default loop and the builder');
  stage.station(['follow', stage.config, '--name', 'demo']);
  stage.station(['reconcile']);
  const original = loopDigest();

  stage.say('2. The builder edits, builds and probes a new loop. All that it can do with it is push a signed branch.');
  const first = run(stage, TASKS.improve);

  stage.say('3. An operator merges it. loop-contract rejects it, since it skips tool calls, and 1.0.0 serves on.');
  mergeProposal(stage, first);
  stage.station(['reconcile'], 1);

  stage.say('4. The next run reads that report, and fixes what it names.');
  const second = run(stage, TASKS.fix);
  showLoop(stage, second, '1.0.0', original);

  stage.say('5. This merge lands.');
  mergeProposal(stage, second);
  stage.station(['reconcile']);

  stage.say('6. A run uses the new loop.');
  const third = run(stage, TASKS.look);
  showLoop(stage, third, '1.1.1', loopDigest());
  const reminder = third.flatMap((event) => (event.type === 'decided' && event.action.reminder) || []).at(-1);
  expect(reminder, 'the new loop names the step');
  stage.say(`Before the last inference, it told the model: "${reminder}"`);

  stage.station(['status']);
  const { plugins } = stage.ask<Status>(['status']);
  expect(
    plugins.every(({ state }) => state === 'ready'),
    'every plugin is ready',
  );
}

export async function runBuilderDemo(stage: DemoShell): Promise<void> {
  const model = new Worker(new URL('./scripted-model.js', import.meta.url));
  try {
    const [port] = (await once(model, 'message')) as [number];
    tell(stage, `http://127.0.0.1:${port}/v1`);
  } finally {
    await model.terminate();
  }
}
