// With 2 GiB of old artifacts in git, each command stays under 400 MiB, counting every process that it starts.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { orUndefined } from '../../dist/adapters/fallible.js';
import { LOGIN, startSshd } from '../outside/sshd.js';
import { cli, start } from '../support/cli.js';
import { serveGit } from '../support/git-server.js';
import { Repo } from '../support/repo.js';
import { atEnd, scratch } from '../support/story.js';

const MIB = 2 ** 20;
const [ARTIFACT_MIB, VERSIONS, BEHIND, MOST_MIB] = [20, 108, 4, 400];

function residentMib(pid) {
  const read = (path) => orUndefined(() => readFileSync(`/proc/${pid}/${path}`, 'utf8')) ?? '';
  const threads = orUndefined(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.flatMap((id) => read(`task/${id}/children`).split(' ').filter(Boolean));
  // A child that has not yet become its own program shows its parent's memory again.
  const started = children.filter(
    (child) => orUndefined(() => readFileSync(`/proc/${child}/cmdline`, 'utf8')) !== read('cmdline'),
  );
  const own = Number(/VmRSS:\s*(\d+)/.exec(read('status'))?.[1] ?? 0) / 1024;
  return started.reduce((sum, child) => sum + residentMib(child), own);
}

async function measured(t, what, words, home) {
  const [{ child, done }, began] = [start([...words, '--json'], { home }), performance.now()];
  let peak = 0;
  const sampling = setInterval(() => (peak = Math.max(peak, residentMib(child.pid))), 10);
  const { code, json, stdout } = await done.finally(() => clearInterval(sampling));
  t.diagnostic(`${what}: ${peak.toFixed(0)} MiB, ${((performance.now() - began) / 1000).toFixed(1)} s`);
  assert.equal(code, 0, stdout);
  assert.ok(peak > 30 && peak < MOST_MIB, `${what} took ${peak} MiB`);
  return json;
}

test('a long history of large artifacts', async (t) => {
  const root = scratch(t);
  const repo = new Repo(join(root, 'config')).minimal().grant('a');
  for (const setting of ['core.compression', 'gc.auto', 'pack.window']) repo.git('config', setting, '0');
  // A file that is over every limit comes and goes, in a folder that the station reads.
  const first = repo.commit();
  repo.write('plugins/huge.yaml', Buffer.alloc(900 * MIB)).commit();
  repo.remove('plugins/huge.yaml');
  const history = Array.from({ length: VERSIONS }, (_, version) => {
    const prelude = `// ${randomBytes(0.75 * ARTIFACT_MIB * MIB).toString('base64')}\n`;
    return repo.manifest('a', `${version + 1}`, { prelude }).commit();
  });
  assert.ok((VERSIONS - BEHIND - 1) * ARTIFACT_MIB >= 2048);
  const moveTo = (commit) => repo.git('update-ref', 'refs/heads/main', commit);

  const http = await serveGit(root);
  atEnd(t, () => http.close());
  const { port, at } = await startSshd(t, root);
  const ssh = [`ssh://${LOGIN}:${port}${repo.directory}`, '--ssh-key', at('user'), '--known-hosts', at('known')];
  const remotes = { path: [repo.directory], http: [`${http.url}/config`], ssh };

  for (const filters of [true, false])
    for (const [kind, remote] of Object.entries(remotes))
      await t.test(`over ${kind}, ${filters ? 'with' : 'without'} filters`, async (t) => {
        for (const key of ['allowFilter', 'allowAnySHA1InWant']) repo.git('config', `uploadpack.${key}`, `${filters}`);
        const [home, restored, backup] = ['home', 'restored', 'backup'].map((name) => join(scratch(t), name));
        moveTo(history.at(-1 - BEHIND));
        await measured(t, 'follow', ['follow', ...remote, '--name', `${kind}-${filters}`], home);
        await measured(t, 'the first pass', ['reconcile'], home);
        assert.equal((await cli(['backup', backup], { home })).code, 0);
        rmSync(join(home, 'cache'), { recursive: true });
        await measured(t, 'a pass without the cache', ['reconcile'], home);
        moveTo(history.at(-1));
        await measured(t, 'restore', ['backup', '--restore', backup], restored);
        const { plugins } = await measured(t, `its first pass, ${BEHIND} upgrades behind`, ['reconcile'], restored);
        assert.equal(plugins[0].version, `${VERSIONS}`);
      });

  for (const kind of ['path', 'ssh'])
    await t.test(`over ${kind}, trust that starts at the first commit needs the whole history`, async (t) => {
      const home = join(scratch(t), 'home');
      await measured(t, 'follow', ['follow', ...remotes[kind], '--name', `all-${kind}`, '--root', first], home);
      assert.equal((await measured(t, 'the first pass', ['reconcile'], home)).plugins[0].version, `${VERSIONS}`);
    });
});
