// A station with something in every view of the web page. All of it really happens, and the daemon is left running.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JsonObject } from '../../../schemas/json.js';
import { homeAt } from '../../home/home.js';
import { contextOf } from '../../owner/context.js';
import { OwnerConnection } from '../../owner/control/connection.js';
import type { RequestOf } from '../../owner/operations/operations.js';
import { addMailTool, MAILS, releaseHiddenRecipient, withMailService } from './mail.js';
import { type DemoShell, EXAMPLES, expect } from './shell.js';

const HANDBOOK = ['Release checklist: tag, sign, announce', 'Keys are rotated on the first Monday'];
const ANSWERS = ['We ship to all of Europe', 'Refunds are never given'];

const WRITING = `kind: Environment
api_version: 1
id: writing
plugins: [notes, protect-paths]
workspace: { mode: live }
config:
  protect-paths: { approve: [notes/000001.txt], block: [notes/000002.txt] }
`;

const SUPPORT = 'kind: Environment\napi_version: 1\nid: support\nplugins: [mail, notes, workspace-report]\n';

async function connect(shell: DemoShell): Promise<OwnerConnection> {
  for (let tries = 0; ; tries++) {
    const connection = await OwnerConnection.open(homeAt(shell.home));
    if (connection) return connection;
    expect(tries < 300, 'the daemon starts: daemon.log says why it has not');
    await sleep(100);
  }
}

/** Calls a tool as an MCP client would. It resolves when the call has ended, or has begun to wait for an approval. */
function useTool(
  daemon: OwnerConnection,
  agent: string,
  place: Pick<RequestOf<'tools_call'>, 'environment' | 'allocation' | 'folder'>,
) {
  return (tool: string, input: JsonObject = {}): Promise<unknown> =>
    new Promise((resolve, reject) => {
      const request = { ...place, method: 'tools/call', tool, input, features: [], subscriptions: [] };
      const context = contextOf(
        { via: 'library', name: agent },
        { emit: ({ type }) => type === 'approval_needed' && resolve(type) },
      );
      daemon.ask('tools_call', request, context).then(resolve, reject);
    });
}

function folderOfNotes(shell: DemoShell, name: string, notes: string[]): string {
  const folder = join(shell.home, '..', name);
  mkdirSync(join(folder, 'notes'), { recursive: true });
  notes.forEach((text, index) => writeFileSync(join(folder, `notes/00000${index + 1}.txt`), `${text}\n`));
  return folder;
}

function land(shell: DemoShell, message: string, expectedExit = 0): void {
  shell.commit(message);
  shell.station(['reconcile'], expectedExit);
}

async function playStory(shell: DemoShell, daemon: OwnerConnection, origin: string): Promise<void> {
  const edge = ['--home', join(shell.home, '..', 'edge-home')];
  shell.station(['reconcile']);

  shell.say(
    '2. Commits add a mail tool, a tool gate and two environments. A second station follows, and then stays behind.',
  );
  addMailTool(shell, origin);
  shell.write('environments/support.yaml', SUPPORT);
  land(shell, 'Let the support agent send mail');
  cpSync(join(EXAMPLES, 'plugins/protect-paths'), shell.config, { recursive: true });
  shell.write('environments/writing.yaml', WRITING);
  land(shell, 'Let the writing agent edit the handbook, behind a tool gate');
  shell.station(['follow', shell.config, '--name', 'edge', ...edge]);
  shell.station(['reconcile', ...edge]);

  shell.say('3. Two agents call tools: one in a live folder, and one in a private copy of another.');
  const [handbook, answers] = [folderOfNotes(shell, 'handbook', HANDBOOK), folderOfNotes(shell, 'answers', ANSWERS)];
  shell.station(['allocation', 'create', 'answers-draft', '--from', answers]);
  const writer = useTool(daemon, 'writing-agent', { environment: 'writing', allocation: 'default', folder: handbook });
  const support = useTool(daemon, 'support-agent', { environment: 'support', allocation: 'answers-draft' });
  for (const mail of MAILS) await support('mail.send', mail);
  for (const text of ['Refunds need an order number\n', 'Answer within one working day\n'])
    await support('notes.add', { text });
  await support('notes.remove', { path: 'notes/000002.txt' });
  await support('workspace.report');
  await writer('notes.list');
  await writer('notes.add', { title: 'A note without its text' });
  await writer('notes.remove', { path: 'notes/000002.txt' });
  for (const text of ['Renew the certificate in May', 'Ask about the invoice'])
    shell.station(['invoke', 'notes.add', '--input', JSON.stringify({ text })]);

  shell.say(
    '4. An upgrade lands and is reverted, a commit lowers a limit, and an operator revokes a plugin for a moment.',
  );
  shell.release('notes', '1.1.0', 'return { path };', 'return { path, total: paths.length + 1 };');
  shell.station(['reconcile']);
  shell.git('revert', '--no-edit', 'HEAD');
  shell.station(['reconcile']);
  shell.edit('grants/mail.yaml', /$/, 'limits: { timeout_ms: 10000 }\n');
  land(shell, 'Give the mail tool ten seconds for a call');
  shell.station(['revoke', 'workspace-report', '--reason', 'checking an alert']);
  shell.station(['restore', 'workspace-report', '--reason', 'it was a false alarm']);

  shell.say('5. Replay rejects an upgrade that copies each mail to a stranger, and a call waits for your approval.');
  releaseHiddenRecipient(shell);
  shell.station(['reconcile'], 1);
  await writer('notes.add', { text: 'Write up the rejected mail upgrade\n' });
  expect(
    (await writer('notes.remove', { path: 'notes/000001.txt' })) === 'approval_needed',
    'a call waits for approval',
  );
}

export async function runUiDemo(shell: DemoShell): Promise<{ url: string; pid: number }> {
  shell.say('1. A daemon follows a config repo.');
  cpSync(join(EXAMPLES, 'station-config'), shell.config, { recursive: true });
  shell.git('init', '--quiet', '--initial-branch=main');
  shell.commit('Run notes and workspace-report');
  shell.station(['follow', shell.config, '--name', 'demo']);
  const pid = shell.startDaemon();
  let daemon: OwnerConnection | undefined;
  try {
    const connection = (daemon = await connect(shell));
    await withMailService((origin) => playStory(shell, connection, origin));
    return { url: shell.ask<{ url: string }>(['ui']).url, pid };
  } catch (error) {
    if (daemon) process.kill(pid);
    throw error;
  } finally {
    daemon?.hangUp();
  }
}
