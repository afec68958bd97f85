// The command line as a user meets it: help, streams and exit codes.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli } from '../support/cli.js';
import { Repo } from '../support/repo.js';
import { scratch } from '../support/story.js';

async function following(t) {
  const directory = scratch(t);
  const repo = new Repo(join(directory, 'config')).minimal().plugin('a');
  const root = repo.commit();
  const home = join(directory, 'home');
  const station = (...words) => cli(words, { home });
  assert.match((await station('follow', repo.directory, '--name', 'edge')).stdout, new RegExp(`root: +${root}`));
  return { repo, home, station };
}

/** The help of each command that has no commands under it, by its words. */
async function helps(words) {
  const { code, stdout } = await cli([...words, '--help']);
  assert.equal(code, 0);
  if (words.length > 0 && !stdout.includes('\nCommands:')) return [[words.join(' '), stdout]];
  const found = [];
  for (const [, name] of stdout.matchAll(/^ {2}(?!help )([a-z][a-z-]*) /gm))
    found.push(...(await helps([...words, name])));
  return found;
}

test('every command has help with an example, and takes --json', async () => {
  const all = await helps([]);
  assert.ok(all.length >= 25);
  for (const [command, help] of all) assert.match(help, new RegExp(`--json.*Example:\\n {2}station ${command}`, 's'));
});

test('wrong usage exits with 2, and a home that follows nothing is named and left uncreated', async (t) => {
  const home = join(scratch(t), 'home');
  for (const words of [
    [],
    ['publish'],
    ['follow', '.'],
    ['follow', '.', '--name', '../x'],
    ['invoke', 'a', '--input', '{'],
    ['log', '--limit', 'x'],
  ]) {
    const { code, stdout } = await cli(words, { home });
    assert.deepEqual([code, stdout], [2, ''], words.join(' '));
  }
  for (const command of ['status', 'reconcile']) {
    const { code, json } = await cli([command, '--json'], { home });
    assert.deepEqual([code, json.error.code], [1, 'not_following']);
  }
  assert.equal(existsSync(home), false);
});

test('--version prints the version, and a misplaced option or a misspelt name is pointed out', async (t) => {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
  const { repo, station } = await following(t);
  repo.plugin('gone').commit();
  await station('reconcile');
  repo.remove('plugins/gone.yaml').remove('grants/gone.yaml').commit();
  await station('reconcile');
  for (const [words, exit, said] of [
    ['--version', 0, `${version}\n`],
    ['add --version', 2, "option '--version <version>' argument missing"],
    ['--json status', 2, 'options go after the command'],
    ['help status', 0, 'Usage: station status'],
    ['help stauts', 2, 'Did you mean status?'],
    ['help', 0, 'Usage: station [options]'],
    ['help mcp-token', 0, 'Usage: station mcp-token [options]'],
    ['help mcp-token create', 0, 'Usage: station mcp-token create'],
    ['help mcp-token crate', 2, 'Did you mean create?'],
    ['help stauts --help', 2, 'Did you mean status?'],
    ['stauts --help', 2, 'Did you mean status?'],
    ['mcp-token crate --help', 2, 'Did you mean create?'],
    ['mcp-token help create', 0, 'Usage: station mcp-token create'],
    ['mcp-token help crate', 2, 'Did you mean create?'],
    ['invoke help', 1, 'command_unknown'],
    ['help invoke a.version', 0, 'Usage: station invoke'],
    ['log --plugin a --state failed', 0, 'No entry matches.\n'],
    ['log --plugin gone --state failed', 0, 'No entry matches.\n'],
    ['log --plugin b', 0, 'knows no plugin b'],
    ['log --replay a', 0, '0 samples of a'],
    ['log --replay b', 1, 'knows no plugin b'],
    ['log --stderr a', 0, 'No failure of a'],
    ['log --stderr b', 1, 'knows no plugin b'],
  ]) {
    const { code, stdout, stderr } = await station(...words.split(' '));
    assert.deepEqual([code, (stdout + stderr).includes(said)], [exit, true], words);
  }
});

test('reconcile exits with 0 when ready, 3 when waiting or cut off, and 1 when anything is refused', async (t) => {
  const { repo, station } = await following(t);
  assert.equal((await station('status', '--json')).json.problems[0].code, 'not_reconciled');
  const ready = await station('reconcile');
  assert.deepEqual([ready.code, ready.stderr], [0, 'verifying a 1: judge\n']);
  assert.match(ready.stdout, /^a published at 1 \(generation 1\)\nedge is ready at \w{12}: 1 of 1 plugin ready\n$/);

  renameSync(repo.directory, `${repo.directory}-away`);
  const cutOff = await station('reconcile');
  assert.deepEqual(
    [cutOff.code, cutOff.stdout],
    [3, 'edge is stalled and cannot fetch its config; 1 plugin still serves\n'],
  );
  renameSync(`${repo.directory}-away`, repo.directory);

  const broken = repo.write('plugins/c.yaml', '{').commit();
  assert.match((await station('reconcile')).stdout, new RegExp(`cannot apply ${broken.slice(0, 12)};`));
  repo.remove('plugins/c.yaml');

  repo.plugin('b').remove('artifacts/b.js').commit();
  assert.equal((await station('reconcile')).code, 3);
  repo.manifest('a', '2-bad').commit();
  const refused = await station('reconcile');
  assert.equal(refused.code, 1);
  assert.match(
    refused.stderr,
    /error\[verifier_rejected\]: judge rejected a 2-bad: version\n {2}plugins\/a.yaml:1:1\n/,
  );
  assert.match((await station('status')).stdout, /^a +rejected +1 +1 .*actual: "2-bad"/ms);
  assert.equal((await station('retry', 'a', '--reason', 'flaky')).code, 1);
  assert.match(
    (await station('log', '--plugin', 'a')).stdout,
    /a published.*a rejected.*ran retry a: flaky.*a rejected/s,
  );
});

test('invoke prints data on standard output, errors on standard error, and no escape sequence on either', async (t) => {
  const { home, station } = await following(t);
  await station('reconcile');
  const hostile = '\u001b[2J\u009b\u202e\nerror[forged]';
  const written = await cli(['invoke', 'a.do', '--input', '-'], {
    home,
    input: JSON.stringify([
      ['write', 'f', hostile],
      ['read', 'f'],
    ]),
  });
  assert.deepEqual([written.code, JSON.parse(written.stdout), written.stderr], [0, [null, hostile], '']);

  writeFileSync(join(home, 'input.json'), `\uFEFF${JSON.stringify([['throw', hostile]])}\r\n`);
  const failed = await station('invoke', 'a.do', '--input', `@${join(home, 'input.json')}`, '--json');
  assert.deepEqual([failed.code, failed.json.state, failed.json.error.code], [1, 'failed', 'plugin_error']);
  assert.equal((await station('invoke', 'a.missing')).code, 1);

  const [log, record] = [await station('log'), await station('log', failed.json.id)];
  assert.match(log.stdout, /reconcile +ready.*invocation +succeeded +a\.do.*invocation +failed/s);
  for (const text of [written.stdout, failed.stdout, failed.stderr, log.stdout, record.stdout])
    assert.doesNotMatch(text, /[^\n\P{Cc}]|\p{Cf}|^error\[forged/mu);
});

test('commands that run at once take turns, and the home is private', async (t) => {
  const { repo, home, station } = await following(t);
  const passes = await Promise.all([station('reconcile'), station('reconcile'), station('reconcile')]);
  assert.deepEqual([passes.map(({ code }) => code), repo.git('rev-list', '--count', 'status/edge')], [[0, 0, 0], '1']);
  for (const path of ['', 'station.db', 'station.key']) assert.equal(statSync(join(home, path)).mode & 0o077, 0, path);
});

test('following again may move the address, but not the name or the history', async (t) => {
  const { repo, home, station } = await following(t);
  await station('reconcile');
  const stranger = new Repo(join(scratch(t), 'other')).minimal();
  stranger.commit('another root');
  for (const [url, name] of [
    [repo.directory, 'renamed'],
    [stranger.directory, 'edge'],
  ]) {
    assert.equal((await station('follow', url, '--name', name, '--json')).json.error.code, 'already_following');
  }
  renameSync(repo.directory, `${repo.directory}-moved`);
  assert.equal((await station('follow', `${repo.directory}-moved`, '--name', 'edge')).code, 0);
  assert.equal((await station('reconcile')).code, 0);

  const { code, stderr } = await station('follow', 'http://user:hunter2@127.0.0.1:1/x.git', '--name', 'edge');
  assert.equal(code, 2);
  assert.doesNotMatch(stderr + readFileSync(join(home, 'station.db'), 'latin1'), /hunter2/);
});

test('the demo tells the whole story and ends with every plugin ready; then a spin fails alone', async (t) => {
  const directory = scratch(t);
  const { code, stdout } = await cli(['demo', '--dir', directory]);
  assert.equal(code, 0);
  assert.match(
    stdout,
    /notes published.*updated from 1.0.0 to 1.1.0.*regression rejected notes 1.2.0.*expected.*actual.*rolled back from 1.1.0 to 1.0.0/s,
  );
  assert.deepEqual(readdirSync(directory), ['config', 'home']);
  assert.equal((await cli(['demo', '--dir', directory])).code, 2);

  const home = join(directory, 'home');
  const { json } = await cli(['status', '--json'], { home });
  assert.deepEqual([json.state, json.plugins.map(({ id }) => id)], ['ready', ['notes', 'workspace-report']]);
  assert.equal((await cli(['invoke', 'diagnostic.spin', '--json'], { home })).json.error.code, 'fuel_exhausted');
  assert.equal((await cli(['invoke', 'workspace.report'], { home })).code, 0);
});

test('a pass prints each progress line once, however quickly they come', async (t) => {
  const { repo, station } = await following(t);
  const ids = ['a', 'b', 'c', 'd', 'e', 'f'];
  for (const id of ids) repo.plugin(id);
  repo.commit();
  const { stderr } = await station('reconcile');
  assert.deepEqual([...stderr.matchAll(/^verifying (\w+)/gm)].map(([, id]) => id).toSorted(), ids);
});
