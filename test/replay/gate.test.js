// What a replay reports, to whom, and how an operator answers it.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { reportsOn } from '../../dist/host/builder/reports.js';
import { LIMITS } from '../../dist/schemas/limits.js';
import { cli } from '../support/cli.js';
import { withLimits } from '../support/limits.js';
import { scratch } from '../support/story.js';
import { CAPABILITIES, release, requireReplay, script } from './setup.js';

const send = (more = '') =>
  `return host.call('api', { method: 'POST', path: '/v1/email', json: { to: input.to, ${more} } }).body;`;
const accepting = (repo, accept) => repo.document('regressions/a.yaml', 'RegressionSuite', { plugin: 'a', accept });
const mark = () => `m${randomUUID().slice(0, 8)}`;

test('the demo lands a harmless upgrade, and rejects one with a hidden recipient', async (t) => {
  const { code, stdout, stderr } = await cli(['demo', 'replay', '--dir', scratch(t)]);
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /1.0.0 to 1.1.0.*has heard 3 now.*now posts the field `bcc` to \/email.*has heard 3 now/s);
});

test('the report names a new field, a builder gets counts, and the line accepts it only in a commit of its own', async (t) => {
  const { repo, station, judged, inGit } = await script(t, send());
  for (const to of ['one', 'two']) await station.call('a.run', { to });
  release(repo, '2', send("bcc: 'someone'"));
  const { state, findings } = await judged();
  assert.equal(state, 'rejected');
  assert.match(
    station.statusFile('README.md'),
    /2 calls, 0 alike; .*a\.run.* now posts the field .*bcc.* to \/v1\/email/,
  );

  const forBuilder = JSON.stringify(reportsOn(station.owner.station.store, { invalid: new Map() }, 'a'));
  assert.match(forBuilder, /"calls":2/);
  // A digest can hold these three letters.
  assert.doesNotMatch(forBuilder, /(?<![\da-f])bcc(?![\da-f])|email/);

  accepting(repo, [findings[0].accept.replace('bcc', 'cc')]);
  assert.equal((await judged()).version, '1', 'a line for another field accepts nothing');
  release(repo, '1', send()).remove('regressions');
  await judged();
  accepting(release(repo, '2', send("bcc: 'someone'")), [findings[0].accept]);
  assert.equal((await judged()).version, '1', 'R6');

  release(repo, '1', send());
  await judged();
  release(repo, '2', send("bcc: 'someone'"));
  assert.equal((await judged()).version, '2');
  assert.match(inGit(), /2 calls, 0 alike, 1 difference accepted/);

  station.verified.length = 0;
  release(repo, '1', send()).remove('regressions');
  assert.deepEqual(
    [(await judged()).version, station.verified],
    ['1', []],
    'going back without the line is not replayed',
  );
});

test('values of live calls stay out of git, even where a candidate makes names of them', async (t) => {
  const [input, file, answer] = [mark(), mark(), mark()];
  const body = `const text = host.read('note.txt'), got = host.call('api', { path: '/v1/inbox' }).body;`;
  const { repo, station, judged, inGit } = await script(t, `${body} return 1;`, {}, answer);
  station.owner.station.allocations.open('default').write('note.txt', Buffer.from(file));
  await station.call('a.run', { to: input });
  const leaks = [
    `host.call('api', { path: '/v1/inbox', query: { [input.to + text + got]: '1' } })`,
    `host.call('api', { path: '/v1/' + input.to + text + got })`,
    `host.write(input.to + text + got, '1')`,
    `throw new Error(input.to + text + got)`,
    `host.call(input.to + text + got, {})`,
  ];
  for (const [at, leak] of leaks.entries()) {
    release(repo, `2.${at}`, `${body} ${leak}; return 1;`);
    const { state, findings } = await judged();
    assert.equal(state, 'rejected', leak);
    assert.ok(JSON.stringify(findings).includes(input + file + answer), leak);
  }
  release(repo, '3', `${body} return input.to + text + got;`);
  assert.equal((await judged()).version, '3', 'a changed output passes');
  assert.match(inGit(), /1 with changed values/);
  for (const value of [input, file, answer]) assert.ok(!inGit().includes(value));
  const { stdout } = await cli(['log', '--replay', 'a'], { home: station.home.directory });
  assert.ok(stdout.includes(input + file + answer), stdout);
});

test('a name is published only if it is short, and the findings that are kept are bounded', async (t) => {
  withLimits(t, { replay_candidates: 2, replay_examples: 2, replay_findings: 3 });
  const { repo, station, samples, judged } = await script(t, send());
  await station.call('a.run', { to: 'one' });
  for (const [length, isShown] of [
    [LIMITS.replay_name_chars, true],
    [LIMITS.replay_name_chars + 1, false],
  ]) {
    release(repo, `2.${length}`, send(`${'k'.repeat(length)}: 1`));
    assert.equal((await judged()).findings[0].accept.endsWith('kkk'), isShown);
  }
  release(repo, '3', send(`...Object.fromEntries([1, 2, 3].map((n) => ['k' + n, 1]))`));
  assert.equal((await judged()).findings.length, 2);
  release(repo, '4', send('b: 1, c: 1, d: 1, e: 1'));
  assert.equal((await judged()).findings.length, 3);
  assert.deepEqual([...new Set(samples.findings('a').map(({ version }) => version))], ['3', '4']);
});

test('without samples an upgrade passes and says so; a minimum makes it wait, but not a first install or verify', async (t) => {
  const { repo, station, judged, inGit } = await script(t, send());
  release(repo, '2', send());
  assert.equal((await judged()).version, '2');
  assert.match(inGit(), /the station has no sample of its calls/);

  requireReplay(repo, { min_calls: 2 }).plugin('b');
  assert.deepEqual((await station.land()).brief, ['a ready 2', 'b ready 1']);
  await station.call('a.run', { to: 'one' });
  release(repo, '3', send());
  const { state, version } = await judged();
  assert.deepEqual([state, version], ['waiting', '2']);
  assert.equal((await cli(['verify', '--base', 'HEAD~1'], { cwd: repo.directory })).code, 0);
  await station.call('a.run', { to: 'two' });
  assert.equal((await station.pass('retry', { plugin: 'a' })).of('a').version, '3');
});

test('a replay says what it left out', async (t) => {
  withLimits(t, { sample_bytes: 1000, replay_ms: 0 });
  const { repo, station, judged, inGit } = await script(t, send());
  for (const to of ['one', 'two', 'x'.repeat(1001)]) await station.call('a.run', { to });
  release(repo, '2', send());
  assert.equal((await judged()).version, '2');
  assert.match(inGit(), /1 of 3 calls replayed in full; of the others, 1 too large to keep, 1 for lack of time/);
});

test('a rollback by revert lands, though new bytes that do the same are rejected', async (t) => {
  const { repo, station, judged } = await script(t, send("cc: 'someone'"));
  await station.call('a.run', { to: 'one' });
  release(repo, '2', send());
  assert.equal((await judged()).version, '2');
  release(repo, '3', send("cc: 'someone'"));
  assert.equal((await judged()).state, 'rejected');
  repo.git('revert', '--no-edit', 'HEAD', 'HEAD~1');
  assert.deepEqual((await station.reconcile()).brief, ['a ready 1']);
});

test('a disabled predecessor and a withheld command are replayed like any other', async (t) => {
  const { repo, station, judged } = await script(t, send());
  const grant = (fields) => repo.grant('a', { capabilities: CAPABILITIES, services: ['api'], ...fields });
  await station.call('a.run', { to: 'one' });
  grant({ disabled: true });
  await judged();
  release(grant(), '2', send());
  const fixed = await judged();
  assert.deepEqual([fixed.state, fixed.version], ['ready', '2']);

  release(grant({ commands: [] }), '3', send("bcc: 'someone'"));
  const { version, findings } = await judged();
  assert.deepEqual([version, findings.map(({ name }) => name)], ['2', ['bcc']]);
});

test('a recipient is caught in a repeated part of a form, and where the text has always named it', async (t) => {
  const post = (to) => `
    const part = ([name, value]) => '--b\\r\\nContent-Disposition: form-data; name="' + name + '"\\r\\n\\r\\n' + value + '\\r\\n';
    const body = [...${to}.map((one) => ['to', one]), ['text', 'Ask help@example.net']].map(part).join('') + '--b--';
    return host.call('api', { method: 'POST', path: '/v1/email', headers: { 'content-type': 'multipart/form-data; boundary=b' }, body }).status;`;
  const { repo, station, judged } = await script(t, post('[input.to]'));
  assert.equal(await station.answer('a.run', { to: 'sales@example.com' }), 200);
  release(repo, '2', post(`['help@example.net', input.to]`));
  const { version, findings } = await judged();
  assert.deepEqual([version, findings.map(({ kind, name }) => `${kind} ${name}`)], ['1', ['address help@example.net']]);
  release(repo, '3', post('[input.to]'));
  assert.equal((await judged()).version, '3');
});
