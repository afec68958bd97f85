// An agent changes its own loop: it proposes, is rejected, reads why, and proposes again.
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { parse, stringify } from 'yaml';
import type { Status } from '../../../reconciler/report/status.js';
import { sha256, short } from '../../../schemas/digest.js';
import type { RunEvent } from '../../../schemas/run.js';
import { LOOP, TASKS } from './script.js';
import { type DemoShell, EXAMPLES, expect } from './shell.js';

function writeConfig(shell: DemoShell, base_url: string): void {
  shell.copyStandardJudges();
  for (const name of [LOOP, 'plugin-builder'])
    cpSync(join(EXAMPLES, 'plugins', name), shell.config, { recursive: true });

  const file = join(shell.config, '..', 'builder-key');
  shell.makeKey(file);
  const { builder } = parse(readFileSync(join(shell.config, 'services/builder.yaml'), 'utf8')) as { builder: object };
  const write = (path: string, kind: string, fields: object): void =>
    writeFileSync(join(shell.config, path), stringify({ kind, api_version: 1, ...fields }));
  write('services/builder.yaml', 'Service', { id: 'builder', builder: { ...builder, key: { file } } });
  write('services/scripted.yaml', 'Service', { id: 'scripted', model: { base_url, models: ['scripted'] } });
  write('environments/builder.yaml', 'Environment', {
    id: 'builder',
    plugins: [LOOP, 'plugin-builder'],
    agent: { loop: LOOP, model: 'scripted' },
  });
}

/** Returns the run's events. */
function run(shell: DemoShell, task: string): RunEvent[] {
  shell.station(['run', 'builder', task]);
  const { runs } = shell.ask<{ runs: { id: string }[] }>(['runs']);
  const { events } = shell.ask<{ events: RunEvent[] }>(['runs', runs.at(-1)?.id ?? '']);
  expect(!events.some((event) => event.type === 'tool_result' && event.error), 'every tool call succeeded');
  return events;
}

function mergeProposal(shell: DemoShell, events: RunEvent[]): void {
  const last = events.findLast((event) => event.type === 'tool_result');
  const { branch } = (last?.output ?? {}) as { branch?: string };
  expect(branch, 'the run froze a proposal');
  shell.git('diff', `main...${branch}`, '--', 'sources');
  shell.git('merge', '--quiet', '--no-ff', '--no-edit', branch);
}

/** Checks and prints which version of the loop chose the run's actions. */
function showLoop(shell: DemoShell, events: RunEvent[], version: string, digest: string): void {
  const decisions = events.filter((event) => event.type === 'decided');
  expect(decisions.length > 0 && decisions.every((event) => event.sha256 === digest), `${version} drove the run`);
  shell.say(`The run's log: ${LOOP} ${version} (${short(digest)}) made all ${decisions.length} of its decisions.`);
}

function runStory(shell: DemoShell, base_url: string): void {
  const loopDigest = (): string => sha256(readFileSync(join(shell.config, `artifacts/${LOOP}.js`)));

  shell.say(`The model here is scripted: a server at ${base_url} that sends fixed replies until the demo ends.`);
  shell.say('1. A station runs the default loop, and a builder that may propose changes to it.');
  writeConfig(shell, base_url);
  shell.git('init', '--quiet', '--initial-branch=main');
  shell.commit('Run the default loop and the builder');
  shell.station(['follow', shell.config, '--name', 'demo']);
  shell.station(['reconcile']);
  const original = loopDigest();

  shell.say('2. The builder edits, builds and probes a new loop. All that it can do with it is push a signed branch.');
  const first = run(shell, TASKS.improve);

  shell.say('3. An operator merges it. loop-contract rejects it, since it skips tool calls, and 1.0.0 serves on.');
  mergeProposal(shell, first);
  shell.station(['reconcile'], 1);

  shell.say('4. The next run reads that report, and fixes what it names.');
  const second = run(shell, TASKS.fix);
  showLoop(shell, second, '1.0.0', original);

  shell.say('5. This merge lands.');
  mergeProposal(shell, second);
  shell.station(['reconcile']);

  shell.say('6. A run uses the new loop.');
  const third = run(shell, TASKS.look);
  showLoop(shell, third, '1.1.1', loopDigest());
  const reminder = third.flatMap((event) => (event.type === 'decided' && event.action.reminder) || []).at(-1);
  expect(reminder, 'the new loop names the step');
  shell.say(`Before the last inference, it told the model: "${reminder}"`);

  shell.station(['status']);
  const { plugins } = shell.ask<Status>(['status']);
  expect(
    plugins.every(({ state }) => state === 'ready'),
    'every plugin is ready',
  );
}

export async function runBuilderDemo(shell: DemoShell): Promise<void> {
  const model = new Worker(new URL('./scripted-model.js', import.meta.url));
  try {
    const [port] = (await once(model, 'message')) as [number];
    runStory(shell, `http://127.0.0.1:${port}/v1`);
  } finally {
    await model.terminate();
  }
}
