// The default demo: deploy, upgrade, reject and roll back a plugin of the example config repo.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { type DemoShell, EXAMPLES } from './shell.js';

export function runDemo(shell: DemoShell): void {
  shell.say('1. Commit a config repo: two plugins, their grants, and the verifiers that judge them.');
  cpSync(join(EXAMPLES, 'station-config'), shell.config, { recursive: true });
  shell.git('init', '--quiet', '--initial-branch=main');
  shell.station(['validate']);
  shell.commit('Run notes and workspace-report');

  shell.say('2. A station follows it. Nothing serves until its verifiers have passed it.');
  shell.station(['follow', shell.config, '--name', 'demo']);
  shell.station(['reconcile']);

  shell.say('3. Call the JavaScript plugin and the Wasm component. They work in one private workspace.');
  shell.station(['invoke', 'notes.add', '--input', '{"text":"buy milk"}']);
  shell.station(['invoke', 'workspace.report']);

  shell.say('4. Upgrade: in notes 1.1.0, notes.add also says how many notes there are.');
  shell.release('notes', '1.1.0', 'return { path };', 'return { path, total: paths.length + 1 };');
  shell.station(['reconcile']);
  shell.station(['invoke', 'notes.add', '--input', '{"text":"call home"}']);

  shell.say(
    '5. A bad upgrade: notes 1.2.0 lists in the wrong order. A regression case rejects it, and 1.1.0 serves on.',
  );
  shell.release('notes', '1.2.0', 'return paths.map(', 'return paths.reverse().map(');
  shell.station(['reconcile'], 1);
  shell.station(['invoke', 'notes.list']);

  shell.say('6. Roll back by reverting both upgrades. 1.0.0 passed these judges before, so only its smoke test runs.');
  shell.git('revert', '--no-edit', 'HEAD', 'HEAD~');
  shell.station(['reconcile']);
  shell.station(['invoke', 'notes.add', '--input', '{"text":"water the plants"}']);

  shell.say('7. The station has reported every step on its status branch.');
  shell.git('log', '--format=%h %s', 'status/demo');
  shell.station(['status']);
}
