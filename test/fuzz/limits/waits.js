// The limits on how long a station waits for a person, a process or a thread.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { workDirectories } from '../../../dist/adapters/directories/work.js';
import { PROCESS_ENV } from '../../../dist/adapters/sandbox/environment.js';
import { acpService } from '../../../dist/adapters/services/acp.js';
import { Thread } from '../../../dist/adapters/workers/thread.js';
import { ClientRequests } from '../../../dist/host/owner/client-requests.js';
import { whenFree } from '../../../dist/host/owner/control/wait.js';
import { runInstaller } from '../../../dist/host/repo/authoring/servers/installer.js';
import { drain } from '../../../dist/host/serve/daemon/drain.js';
import { CHECKS } from '../../../dist/host/upkeep/checks.js';
import { examine } from '../../../dist/host/upkeep/doctor.js';
import { StationError } from '../../../dist/schemas/errors.js';
import { LIMITS, PROCESS_LIMITS } from '../../../dist/schemas/limits.js';
import { Approvals } from '../../../dist/station/environment/approvals.js';
import { NO_CLIENT } from '../../../dist/station/invoke/server-channel.js';
import { exchange } from '../../../dist/station/invoke/server-exchange.js';
import { confirmingTimeouts } from '../../../dist/station/timeouts.js';
import { python, sh, yard } from '../../sandbox/driver.js';
import { withLimits } from '../../support/limits.js';
import { withProgram } from '../../support/programs.js';
import { atEnd, scratch } from '../../support/story.js';
import { endsWaitAt, never, unaborted } from '../edge-tests.js';

const ignore = () => {};

async function stuckInstaller(t) {
  withProgram(t, 'npm', 'exec sleep 600');
  return runInstaller('npm', [], scratch(t));
}

async function stuckCheck(t) {
  const checks = CHECKS.splice(0, Infinity, { name: 'stuck', run: never });
  atEnd(t, () => CHECKS.splice(0, Infinity, ...checks));
  return (await examine({}))[0].problem.code;
}

function stuckWorker() {
  const thread = new Thread(new URL('data:text/javascript,setInterval(() => {}, 1000)'), {}, ignore);
  return thread.run({ signal: unaborted() });
}

/** The parent of a vfork cannot stop until its child has ended. */
async function unstoppableTree(t) {
  const tree = await yard(t).start(
    python(`import ctypes, os, time\nctypes.PyDLL(None).vfork(); os.write(1, b'x'); time.sleep(600)`),
  );
  await once(tree.stdout, 'data');
  await tree.stop();
  return (await tree.ended).limit.code;
}

/** The agent closes its output, and stays. */
function lingeringAgent(t) {
  const { sandbox, work, folder } = yard(t);
  const settings = { command: sh('exec sleep 600 >&-'), env: {}, read: [], hosts: [], permit: [], secrets: {} };
  const broker = { lists: { hide: [], protect: [] }, noteRead: ignore };
  const inDirectory = (use) => use({ path: work, writable: false, broker });
  const context = { name: 'a', signal: unaborted(), max_bytes: 1000, checkSettings: ignore, file: never, inDirectory };
  return acpService(sandbox, workDirectories(folder('agent')), PROCESS_ENV).call(settings, { task: 't' }, context);
}

async function deafServer(t) {
  const server = { request: never, cancel: t.mock.fn() };
  const broker = { signal: AbortSignal.abort(new StationError('cancelled', 'by its caller')) };
  const call = { client: NO_CLIENT, limits: PROCESS_LIMITS, broker };
  return exchange(server, call, never).finally(() => assert.equal(server.cancel.mock.callCount(), 1));
}

async function deafCall() {
  let told;
  const leases = { all: () => [{ end: ({ code }) => (told = code) }] };
  await drain({ close: never, owner: { station: { leases } } }, 0, never());
  return told;
}

export function defineTests() {
  endsWaitAt([
    [
      'approval_wait_ms',
      'an approval',
      /^approval_denied: nobody/,
      () => new Approvals().wait({}, unaborted(), ignore),
    ],
    [
      'client_answer_ms',
      "a client's answer",
      /^client_unable: .*in time/,
      () => new ClientRequests().ask(ignore, unaborted(), {}),
    ],
    ['home_wait_ms', 'a busy home', /^home_busy/, () => whenFree({}, ignore, async () => {})],
    ['install_ms', 'an installer', /^install_failed: .*timed out/, stuckInstaller],
    ['doctor_check_ms', 'a check', /^check_unanswered/, stuckCheck],
    ['load_ms', 'an artifact to load', /^runtime_failed: loading/, stuckWorker],
    ['process_stop_ms', 'a tree to stop', /^stop_failed/, unstoppableTree],
    ['acp_exit_ms', 'a failed agent to exit', /^acp_failed/, lingeringAgent],
    ['server_cancel_ms', 'a cancelled server', /^cancelled/, deafServer],
    ['shutdown_grace_ms', 'a cancelled call', /^cancelled/, deafCall],
  ]);

  // A launcher starts Node, which cannot answer at once.
  test('launch_ms ends the wait for a launcher', async (t) => {
    withLimits(t, { launch_ms: 0 });
    await assert.rejects(yard(t).start(sh('true')), { code: 'sandbox_unavailable', message: /did not answer/ });
  });

  test('a call that times out while the station is paused is made timeout_attempts times, and no more', async (t) => {
    withLimits(t, { pause_ms: -1 });
    const attempt = t.mock.fn(() => Promise.reject(new StationError('timed_out', 'too slow')));
    await assert.rejects(confirmingTimeouts(attempt), { code: 'station_paused' });
    assert.equal(attempt.mock.callCount(), LIMITS.timeout_attempts);
  });
}
