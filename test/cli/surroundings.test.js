// Commands that meet another user's files, a missing folder or a full device.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { chownSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { cli, MAIN } from '../support/cli.js';
import { served } from '../support/daemon.js';
import { environment } from '../support/environment.js';
import { patient } from '../support/paused.js';
import { scratch, story } from '../support/story.js';

const [NOBODY, UNNAMED] = [65_534, 61_234];
const asRoot = { skip: process.getuid() !== 0 };
const inShell = (script, cwd) => spawnSync('sh', ['-c', script, process.execPath, MAIN], { cwd, encoding: 'utf8' });

test("root reads another user's home, but does not become its owner", asRoot, async (t) => {
  const { station } = await story(t);
  await station.stop();
  const { directory: home, database } = station.home;
  assert.equal((await cli(['reconcile'], { home })).code, 0);
  chownSync(database, NOBODY, NOBODY);
  assert.match((await cli(['reconcile'], { home })).stderr, /belongs to another user.*\n.*#65534/);
  assert.equal((await cli(['status'], { home })).code, 0);
});

test(
  "beside another user's daemon, root reads the log of a running call, but takes no private copy",
  asRoot,
  async (t) => {
    const { station, daemon } = await served(t, (repo) => environment(patient(repo), ['a']));
    const { directory: home, database, cache } = station.home;
    await daemon.run('invoke', 'a.do', '--input', '[["until","never"]]', '--detach');
    chownSync(database, NOBODY, NOBODY);
    assert.match((await cli(['log'], { home })).stdout, /running/);
    assert.match((await cli(['mcp', 'e'], { home })).stderr, /belongs to another user/);
    assert.ok(!existsSync(join(cache, 'connections')));
  },
);

test("another user's repo is followed once git's config lists it as safe", asRoot, async (t) => {
  const { repo } = await story(t);
  spawnSync('chown', ['-R', String(NOBODY), repo.directory]);
  const [home, config] = ['home', 'gitconfig'].map((name) => join(scratch(t), name));
  const follow = () => cli(['follow', repo.directory, '--name', 'other'], { home, env: { GIT_CONFIG_GLOBAL: config } });
  assert.match((await follow()).stderr, /hint: the repo is another user's/);
  writeFileSync(config, '[safe]\ndirectory = *\n');
  assert.equal((await follow()).code, 0);
});

test('a user without a home directory can name a home', asRoot, () => {
  const options = { uid: UNNAMED, gid: UNNAMED, cwd: '/', env: { STATION_HOME: '/nowhere' }, encoding: 'utf8' };
  assert.match(spawnSync(process.execPath, [MAIN, 'status'], options).stderr, /the home \/nowhere follows no repo/);
});

test('a deleted current folder and a missing temporary folder are named', async (t) => {
  const { stderr } = inShell('mkdir gone && cd gone && rmdir ../gone && "$0" "$1" status', scratch(t));
  assert.match(stderr, /the current folder has been deleted/);
  const { repo } = await story(t);
  const verified = await cli(['verify', repo.directory], { env: { TMPDIR: join(scratch(t), 'gone') } });
  assert.match(verified.stderr, /error\[file_inaccessible\].*gone/);
});

test('output that cannot be written fails the command', { skip: !existsSync('/dev/full') }, () => {
  const { status, stderr } = inShell('"$0" "$1" --version >/dev/full');
  assert.deepEqual([status, /^error\[\w+\]: cannot write to standard output: ENOSPC/.test(stderr)], [1, true]);
  assert.match(inShell('"$0" "$1" doctor --home nowhere >/dev/full').stderr, /cannot write to standard output/);
  assert.equal(inShell('"$0" "$1" --version >/dev/null').status, 0);
});

test('SQLite that is not built is named, and not blamed on the home', async (t) => {
  const { station } = await story(t);
  await station.stop();
  const preload = join(scratch(t), 'unbuilt.cjs');
  writeFileSync(preload, 'process.dlopen = (module, file) => { throw new Error(`Cannot find module ${file}`); };');
  const { stderr } = await cli(['status'], { home: station.home.directory, node: ['--require', preload] });
  assert.match(stderr, /SQLite has not been built.*\n.*npm rebuild better-sqlite3/);
});
