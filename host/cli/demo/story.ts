// The main job from end to end, on the example config repo.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type DemoShell, EXAMPLES } from './shell.js';

function edit(stage: DemoShell, file: string, from: string | RegExp, to: string): void {
  const path = join(stage.config, file);
  writeFileSync(path, readFileSync(path, 'utf8').replace(from, to));
}

function releaseNotes(stage: DemoShell, version: string, from: string, to: string): void {
  edit(stage, 'artifacts/notes.js', from, to);
  edit(stage, 'plugins/notes.yaml', /^version: .*/m, `version: ${version}`);
  stage.station(['pin']);
  stage.commit(`Upgrade notes to ${version}`);
}

export function runDemo(stage: DemoShell): void {
  stage.say('1. Commit a config repo: two plugins, their grants, and the verifiers that judge them.');
  cpSync(join(EXAMPLES, 'station-config'), stage.config, { recursive: true });
  stage.git('init', '--quiet', '--initial-branch=main');
  stage.station(['validate']);
  stage.commit('Run notes and workspace-report');

  stage.say('2. A station follows it. Nothing serves until its verifiers have passed it.');
  stage.station(['follow', stage.config, '--name', 'demo']);
  stage.station(['reconcile']);

  stage.say('3. Call the JavaScript plugin and the Wasm component. They work in one private workspace.');
  stage.station(['invoke', 'notes.add', '--input', '{"text":"buy milk"}']);
  stage.station(['invoke', 'workspace.report']);

  stage.say('4. Upgrade: in notes 1.1.0, notes.add also says how many notes there are.');
  releaseNotes(stage, '1.1.0', 'return { path };', 'return { path, total: paths.length + 1 };');
  stage.station(['reconcile']);
  stage.station(['invoke', 'notes.add', '--input', '{"text":"call home"}']);

  stage.say(
    '5. A bad upgrade: notes 1.2.0 lists in the wrong order. A regression case rejects it, and 1.1.0 serves on.',
  );
  releaseNotes(stage, '1.2.0', 'return paths.map(', 'return paths.reverse().map(');
  stage.station(['reconcile'], 1);
  stage.station(['invoke', 'notes.list']);

  stage.say('6. Roll back by reverting both upgrades. 1.0.0 passed these judges before, so only its smoke test runs.');
  stage.git('revert', '--no-edit', 'HEAD', 'HEAD~');
  stage.station(['reconcile']);
  stage.station(['invoke', 'notes.add', '--input', '{"text":"water the plants"}']);

  stage.say('7. The station has told git all of it.');
  stage.git('log', '--format=%h %s', 'status/demo');
  stage.station(['status']);
}
