// The limits that only a whole station keeps. The tests share one station, since making it costs more than they do.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { OwnerServer } from '../../../dist/host/owner/control/owner-server.js';
import { lockHome } from '../../../dist/host/owner/lock.js';
import { LIMITS } from '../../../dist/schemas/limits.js';
import { CACHED, UNBUNDLED } from '../../support/cli.js';
import { agent, run, script } from '../../support/run.js';
import { sshKey } from '../../support/signing.js';
import { atEnd, eventually, story } from '../../support/story.js';
import { refusesPast, takesUpTo, times } from '../edge-tests.js';

/** A verifier whose report has as many bytes as the plugin's version says. */
const PADDING = `const report = (actual) => ({ checks: [{ id: 'c', required: true, verdict: 'passed', evidence: { actual } }] });
  return report('x'.repeat(Math.max(0, input.plugin.version - JSON.stringify(report('')).length)));`;

const HURRY = join(import.meta.dirname, '../../daemon/hurry.js');
const BACKGROUND = join(import.meta.dirname, '../../../dist/host/owner/control/background.js');

/** Starts Node with the limits that `HURRY` sets. The cached program has it built in. */
const spawnWith = (limits, ...words) =>
  spawn(process.execPath, words, { env: { ...process.env, HURRY: JSON.stringify({ limits }) } });

const wholeFile = { after };
const operator = sshKey(wholeFile);
const { repo, station } = await story(wholeFile, (root) => {
  agent(root.verifier('judge', { body: PADDING }), []);
  for (const id of ['a', 'held-2', 'held-3']) root.plugin(id);
  root.edit('station.yaml', { signers: [{ name: 'ops', role: 'operator', key: operator.key }] });
});
const isRevoked = async (id) => (await station.answer(`${id}.version`)) === 'plugin_revoked';

async function report(size) {
  operator.commit(repo.manifest('a', `${size}`));
  const { problem } = (await station.reconcile()).of('a');
  if (problem) throw problem;
}

async function runsAtOnce(count) {
  const model = new EventEmitter();
  const requests = script(station, () => once(model, 'answer').then(() => 'done'));
  const refusals = [];
  const runs = times(count, () => run(station).catch((error) => refusals.push(error)));
  await eventually(() => requests.length + refusals.length === count);
  model.emit('answer');
  await Promise.all(runs);
  if (refusals.length > 0) throw refusals[0];
}

async function keepsInputInRow(size) {
  const input = 'x'.repeat(size - '""'.length);
  const { id } = await station.call('a.version', input);
  const { store, records } = station.owner.station;
  assert.equal(records.get(id).input, input);
  return store.values('SELECT input_sha256 FROM invocations WHERE id = ?', id)[0] === null;
}

/** An operator disables a plugin behind a held commit, in the first of the last `count` commits. */
async function revokesBehindHold(count) {
  repo.commit('unsigned');
  operator.commit(repo.grant(`held-${count}`, { disabled: true }));
  times(count - 1, () => repo.commit('later'));
  assert.deepEqual((await station.reconcile()).codes, ['commit_unsigned']);
  return isRevoked(`held-${count}`);
}

export function defineTests() {
  refusesPast([
    ['report_bytes', "a verifier's report", { code: 'verifier_failed', message: /report is larger/ }, report, 1000],
    ['runs_at_once', 'the runs that go on', 'queue_full', runsAtOnce, 1],
  ]);
  takesUpTo([['inline_data_chars', "an input is kept in its invocation's row", keepsInputInRow]]);

  test('a revocation applies when it follows a file that is full of "]", and its revert', async () => {
    operator.commit(repo.write('grants/full.yaml', ']'.repeat(LIMITS.document_bytes)));
    operator.git(repo, 'revert', '--no-edit', '-S', 'HEAD');
    operator.commit(repo.grant('a', { disabled: true }));
    assert.deepEqual([(await station.reconcile()).codes, await isRevoked('a')], [[], true]);
  });

  // This comes after the tests that land commits, since the station stays held.
  takesUpTo([['commits_behind_hold', "an operator's revocation is looked for", revokesBehindHold, 2]]);

  test('a message to `station mcp` is answered up to mcp_line_bytes, and dropped beyond', async (t) => {
    await station.stop();
    const owner = await OwnerServer.begin(station.home, await lockHome(station.home, () => {}), true);
    atEnd(t, () => owner.close());
    const child = spawnWith(
      { mcp_line_bytes: 1000 },
      ...(CACHED ? [CACHED] : ['--import', HURRY, UNBUNDLED]),
      'mcp',
      'e',
      '--home',
      station.home.directory,
    );
    const closed = once(child, 'close');
    atEnd(t, () => (child.stdin.end(), closed));
    let printed = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (printed += text));
    for (const id of [1001, 1000])
      child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method: 'ping' }).padEnd(id)}\n`);
    await eventually(() => printed.includes('"id":') && printed.includes('was dropped'));
    assert.deepEqual(printed.match(/"id":\d+/g), ['"id":1000']);
  });

  test('a background owner that nobody uses leaves after background_idle_ms', async () => {
    await station.stop();
    const child = spawnWith({ background_idle_ms: 1 }, '--import', HURRY, BACKGROUND, station.home.directory);
    assert.deepEqual(await once(child, 'exit'), [0, null]);
  });
}
