// A mail tool's upgrades are judged by the station's own calls: a harmless one lands, and one with a hidden recipient does not.
import type { Status } from '../../../reconciler/report/status.js';
import { addMailTool, MAILS, releaseHiddenRecipient, withMailService } from './mail.js';
import { type DemoShell, expect } from './shell.js';

function runStory(shell: DemoShell, origin: string, heard: () => number): void {
  const send = (mail: object | undefined): void =>
    shell.station(['invoke', 'mail.send', '--input', JSON.stringify(mail)]);
  const judge = (expectedExit: number): void => {
    const before = heard();
    shell.station(['reconcile'], expectedExit);
    expect(heard() === before, 'the mail service hears nothing of a verification');
    shell.say(`The mail service had heard ${before} requests before the verification, and has heard ${heard()} now.`);
  };

  shell.say(`The mail service here is a mock at ${origin}, which counts its requests and sends nothing.`);
  shell.say(
    '1. A station runs a mail tool. Its contract requires the replay verifier, so the station keeps samples of its calls.',
  );
  shell.copyStandardJudges();
  addMailTool(shell, origin);
  shell.git('init', '--quiet', '--initial-branch=main');
  shell.commit('Run the mail tool');
  shell.station(['follow', shell.config, '--name', 'demo']);
  shell.station(['reconcile']);
  MAILS.forEach(send);

  shell.say(
    '2. A harmless upgrade: mail 1.1.0 also says to whom it has sent. Its output changes, and it does nothing new.',
  );
  shell.release('mail', '1.1.0', 'JSON.parse(body).id }', 'JSON.parse(body).id, to }');
  judge(0);

  shell.say(
    '3. mail 1.2.0 has the same tool, host and path, but copies each mail to a stranger. No regression case would notice.',
  );
  releaseHiddenRecipient(shell);
  judge(1);

  shell.say('4. 1.1.0 serves on. The report in git holds only counts and names; the station has the values.');
  send(MAILS[2]);
  expect(shell.ask<Status>(['status']).plugins[0]?.version === '1.1.0', '1.1.0 still serves');
  shell.station(['log', '--replay', 'mail']);
}

export function runReplayDemo(shell: DemoShell): Promise<void> {
  return withMailService((origin, heard) => runStory(shell, origin, heard));
}
