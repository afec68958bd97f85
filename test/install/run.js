// Installs the working tree in each documented way, under npm 10, 11 and 12, and uses each copy: `run.js [NPM...]`.
// It needs the npm registry. npm 12 runs on the Node in STATION_NODE_22, if `.ci/tools.sh` has set that.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { workflow } from '../../dist/host/repo/authoring/workflow.js';
import { keepSqlite, publish, ROOT, userEnv } from '../support/install.js';

const STRICT = ['--strict', '--skipLibCheck', 'false', '--module', 'nodenext', '--lib', 'es2023', '--types', 'node'];
const AUTHOR = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'station-install-')));
const published = await publish(scratch);

/** Runs programs in `cwd`, which is also npm's global prefix, with the folders `first` at the front of the PATH. */
function shell(cwd, first = []) {
  const env = { ...userEnv(scratch, cwd), STATION_HOME: join(cwd, 'home') };
  env.PATH = [join(cwd, 'node_modules/.bin'), ...first, env.PATH].join(delimiter);
  // Where SQLite has to be compiled, that must be against the headers of the Node that will load it.
  if (first.length > 0) env.npm_config_nodedir = dirname(first.at(-1));
  return async (program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout.trim();
}

async function checkTypes(run, project) {
  const installed = join(project, 'node_modules/stationmaster');
  copyFileSync(new URL('consumer.ts', import.meta.url), join(project, 'consumer.ts'));
  const reached = (await run('tsc', ...STRICT, '--listFiles', 'consumer.ts')).split('\n');
  const shipped = (await run('find', join(installed, 'dist'), '-name', '*.ts', '-o', '-name', '*.tsbuildinfo')).split(
    '\n',
  );
  const unneeded = shipped.filter((file) => !reached.includes(file)).map((file) => relative(installed, file));
  assert.deepEqual(unneeded, []);
}

async function checkLibrary(run) {
  await run('cp', '-R', 'node_modules/stationmaster/examples/station-config', 'config');
  await run('git', 'init', '--initial-branch', 'main', 'config');
  await run('git', '-C', 'config', 'add', '--all');
  await run('git', '-C', 'config', ...AUTHOR, 'commit', '-m', 'Start');
  await run('station', 'follow', 'config', '--name', 'installed');
  const { notes, refusal } = JSON.parse(await run('node', 'consumer.js'));
  assert.deepEqual({ notes, refusal }, { notes: [], refusal: true });
}

/** The page's queries run on threads that load their packages from the installed copy. */
async function checkPage({ url, pid }) {
  const [page, secret] = url.split('#/link/');
  const ask = async (name, fields, session) => {
    const request = { method: 'POST', headers: { authorization: `Bearer ${session}` }, body: JSON.stringify(fields) };
    const response = await fetch(`${page}api/${name}`, request);
    const answer = await response.json();
    assert.ok(response.ok, JSON.stringify(answer));
    return answer.result;
  };
  try {
    assert.ok((await fetch(`${page}app.js`)).ok);
    const session = await ask('open_link', { secret });
    const { commit } = await ask('overview', {}, session);
    assert.equal((await ask('commits', { after: null, fallback: null, last: commit }, session)).commits.length, 1);
  } finally {
    process.kill(pid);
  }
}

/** The commands of a workflow's install step, which the manual gives too. */
async function asWorkflow(run, project, address) {
  const step = parse(workflow('github', '', address).text).jobs.verify.steps[1];
  await run('env', `STATION_PACKAGE=${step.env.STATION_PACKAGE}`, 'bash', '-e', '-c', step.run);
  const installed = realpathSync(join(project, 'lib/node_modules/stationmaster'));
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const found = JSON.parse(readFileSync(join(installed, 'node_modules/.package-lock.json'), 'utf8')).packages;
  for (const [path, { version }] of Object.entries(found)) assert.equal(version, packages[path]?.version, path);
  assert.ok('node_modules/yaml' in found && !existsSync(join(installed, 'node_modules/binaryen')));
  // The demo does not use the sandbox, whose addon must load although its install script was not run.
  await run('node', '-e', 'require(process.argv[1]).load(null)', join(installed, 'node_modules/koffi'));
}

const WAYS = {
  async checkout(run, project) {
    await run('git', 'clone', published.repository, 'clone');
    await run('bash', '-e', '-c', 'cd clone; npm ci; npm link');
    keepSqlite(scratch, join(project, 'clone'), await run('node', '-p', 'process.versions.modules'));
  },
  tarball: (run, project) => asWorkflow(run, project, published.tarball),
  git: (run, project) => asWorkflow(run, project, published.git),
  async library(run, project) {
    const major = await run('node', '-p', 'parseInt(process.versions.node)');
    const { typescript } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).devDependencies;
    const manifest = { private: true, type: 'module', allowScripts: { 'better-sqlite3': true } };
    writeFileSync(join(project, 'package.json'), JSON.stringify(manifest));
    await run('npm', 'install', published.file, `typescript@${typescript}`, `@types/node@${major}`);
    await checkTypes(run, project);
    await checkLibrary(run);
  },
};

for (const major of process.argv.length > 2 ? process.argv.slice(2) : ['10', '11', '12']) {
  const npm = join(scratch, `npm-${major}`);
  await shell(scratch)('npm', 'install', '--prefix', npm, `npm@${major}`);
  const node = (major === '12' && process.env.STATION_NODE_22) || process.execPath;
  for (const [way, install] of Object.entries(WAYS)) {
    const project = join(scratch, `${way}-${major}`);
    mkdirSync(project);
    const run = shell(project, [join(npm, 'node_modules/.bin'), dirname(node)]);
    const name = `${way} with npm ${await run('npm', '--version')} on Node ${await run('node', '--version')}`;
    try {
      await install(run, project);
      const station = join(project, way === 'library' ? 'node_modules/.bin' : 'bin', 'station');
      await run(station, 'demo');
      await checkPage(JSON.parse(await run(station, 'demo', 'ui', '--dir', 'demo-ui', '--json')));
      console.log(`${name}: passed`);
      await rm(project, { recursive: true, maxRetries: 10 });
    } catch (error) {
      process.exitCode = 1;
      console.log(`${name}: FAILED in ${project}\n${error.message}\n${error.stdout ?? ''}`);
    }
  }
}
published.close();
if (!process.exitCode) rmSync(scratch, { recursive: true });
