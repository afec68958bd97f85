import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { statusOf } from '../../dist/host/home/status.js';
import { cli } from '../support/cli.js';
import { scratch, story } from '../support/story.js';

const PRELOAD = ['--import', new URL('crash-at.js', import.meta.url).href];
const READ = { capabilities: ['workspace-read'] };

test(
  'a crash at every write of a reconcile leaves it wholly old or wholly new, and the next start converges and reports',
  { timeout: 600_000 },
  async (t) => {
    const { repo, station } = await story(t, (root) => root.manifest('a', '1', READ).grant('a', READ).plugin('b'));
    await station.answer('b.do', [['write', 'acknowledged', 'x']]);
    await station.stop();
    const home = station.home.directory;
    const reported = repo.git('rev-parse', 'status/edge');
    const commit = repo
      .plugin('a', '2', { smoke: { command: 'a.do', input: [['write', 'smoke', '']] } })
      .manifest('b', '2')
      .commit();
    cpSync(home, `${home}-before`, { recursive: true });

    const STATUS_REF = join(repo.directory, '.git/refs/heads/status/edge');
    const restore = (copy, status) => {
      rmSync(home, { recursive: true });
      renameSync(copy, home);
      writeFileSync(STATUS_REF, status);
    };
    const reconcile = (env) => cli(['reconcile'], { home, node: PRELOAD, env: { STATUS_REF, ...env } });
    const seen = new Set();
    async function assertRecovers(write) {
      const state = statusOf(station.home)
        .plugins.map(({ version, granted, commands }) => `${version}/${granted.length}/${commands.length}`)
        .join(' ');
      assert.ok(['1/1/2 1/2/2', '2/2/2 2/2/2'].includes(state), `at write ${write}: ${state}`);
      seen.add(state);
      assert.deepEqual([await station.answer('a.version'), await station.answer('b.version')], [state[0], state[0]]);

      const pass = await station.reconcile();
      assert.deepEqual([pass.brief, pass.codes], [['a ready 2', 'b ready 2'], []], `at write ${write}`);
      assert.equal(
        repo.git('log', '--format=%(trailers:key=Config-Commit,valueonly)', `${reported}..status/edge`),
        commit,
        `at write ${write}`,
      );
      assert.match(
        repo.git('log', '-1', '--format=%b', 'status/edge'),
        /^- a updated from 1 to 2.*\n- b updated from 1 to 2/,
      );
      assert.deepEqual(await station.answer('b.do', [['list', '']]), [['acknowledged']]);
      await station.stop();
    }

    const COPY_TO = scratch(t);
    assert.equal((await reconcile({ COPY_TO })).code, 0);
    const writes = readdirSync(COPY_TO).length;
    for (let write = 1; write <= writes; write++) {
      restore(`${COPY_TO}/${write}/home`, readFileSync(`${COPY_TO}/${write}/status-ref`));
      await assertRecovers(write);
    }
    // A process for each write would take a minute, so the station is really killed at only some of them.
    for (let write = 5; write <= writes; write += 10) {
      cpSync(`${home}-before`, `${home}-again`, { recursive: true });
      restore(`${home}-again`, `${reported}\n`);
      assert.equal((await reconcile({ CRASH_AT: String(write) })).signal, 'SIGKILL');
      await assertRecovers(write);
    }
    assert.equal(seen.size, 2, 'the crashes fell on both sides of the switch');
    t.diagnostic(`${writes} writes`);
  },
);
