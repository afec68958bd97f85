// An outside server on loopback, for the length of one test.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { atEnd } from '../support/story.js';

export async function freePort() {
  const probe = createServer();
  await once(probe.listen(0, '127.0.0.1'), 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

/** Waits until its log says that it listens. */
export function startServer(t, program, words, listens = /listening on/) {
  const child = spawn(program, words, { stdio: ['ignore', 'ignore', 'pipe'] });
  const closed = new Promise((resolve) => child.on('exit', resolve).on('error', resolve));
  atEnd(t, () => {
    child.kill();
    return closed;
  });
  return new Promise((resolve, reject) => {
    let log = '';
    child.stderr.setEncoding('utf8').on('data', (text) => listens.test((log += text)) && resolve());
    void closed.then((cause) => reject(new Error(`${program} ended (${cause}): ${log}`)));
  });
}
