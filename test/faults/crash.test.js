import assert from 'node:assert/strict';
import { cpSync, rmSync } from 'node:fs';
import { test } from 'node:test';
import { statusOf } from '../../dist/host/home/status.js';
import { cli } from '../support/cli.js';
import { story } from '../support/story.js';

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

    const seen = new Set();
    let write = 1;
    for (; ; write++) {
      rmSync(home, { recursive: true });
      cpSync(`${home}-before`, home, { recursive: true });
      repo.git('update-ref', 'refs/heads/status/edge', reported);
      const { signal, code } = await cli(['reconcile'], { home, node: PRELOAD, env: { CRASH_AT: String(write) } });
      if (!signal) {
        assert.equal(code, 0);
        break;
      }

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
    assert.equal(seen.size, 2, 'the crashes fell on both sides of the switch');
    t.diagnostic(`${write - 1} crashes`);
  },
);
