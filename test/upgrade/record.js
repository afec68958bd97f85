// node test/upgrade/record.js RELEASE NAME: has a built checkout of a release write a config repo with its status branch,
// a home and a backup, and packs them as NAME.tar.gz with what that release printed about them.
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { create } from 'tar';
import { QUESTIONS } from './questions.js';

const [release, name] = process.argv.slice(2);
const fromRelease = (path) => import(resolve(release, 'test/support', path));
const [{ story }, { cli }, { environment }] = await Promise.all(
  ['story.js', 'cli.js', 'environment.js'].map(fromRelease),
);

const endings = [];
const health = { command: 'probed.version' };
const { repo, station } = await story({ after: (end) => endings.push(end) }, (root) => {
  for (const id of ['upgraded', 'rejected', 'disabled', 'revoked', 'probed', 'selfjudged']) root.plugin(id);
  environment(root, ['upgraded', 'rejected']);
});
const steps = [
  () => repo.manifest('upgraded', '2'),
  () => repo.manifest('rejected', '2-bad'),
  () => repo.grant('disabled', { disabled: true }),
  () => repo.manifest('probed', '2', { health }),
  () => repo.manifest('probed', '3', { health }),
  () =>
    repo
      .verifier('lax', { config: { forbid: 'nothing' } })
      .contract('lax', ['lax'])
      .manifest('selfjudged', '2-bad')
      .grant('selfjudged', { contract: 'lax' }),
  () => repo.document('environments/broken.yaml', 'Environment', { id: 'broken', plugins: ['nosuch'] }),
];
for (const step of steps) {
  step();
  await station.land();
}
await station.stop();

const options = { home: station.home.directory, cwd: repo.directory };
const folder = mkdtempSync(join(tmpdir(), 'station-release-'));
const { json: call } = await cli(
  ['invoke', 'upgraded.do', '--input', '[["write", "note", "kept"]]', '--json'],
  options,
);
await cli(['mcp-token', 'create', 'bot', 'e'], options);
// No pass follows, so git has yet to hear of this.
await cli(['revoke', 'revoked', '--reason', 'it leaks'], options);
await cli(['backup', join(folder, 'backup')], options);

const answers = {};
for (const words of QUESTIONS(call.id)) answers[words.join(' ')] = (await cli([...words, '--json'], options)).json;
writeFileSync(join(folder, 'answers.json'), JSON.stringify({ call: call.id, answers }));
cpSync(options.home, join(folder, 'home'), {
  recursive: true,
  filter: (path) => !/\/(control|cache|reserve)$/.test(path),
});
cpSync(repo.directory, join(folder, 'config'), { recursive: true, filter: (path) => !path.endsWith('/hooks') });
const file = fileURLToPath(new URL(`${name}.tar.gz`, import.meta.url));
create({ cwd: folder, file, gzip: true, portable: true, sync: true }, ['answers.json', 'backup', 'config', 'home']);
rmSync(folder, { recursive: true });
for (const end of endings) await end();
