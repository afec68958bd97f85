// Installs HEAD as a user would, from a tarball and from a git URL, and uses each copy: `run.js [NODE...]`.
// It needs the npm registry. Where better-sqlite3 cannot download its binary, each install compiles SQLite, unless
// `npm_config_better_sqlite3_local_prebuilds` names a folder of its prebuilt archives.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, relative } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const STRICT = ['--strict', '--skipLibCheck', 'false', '--module', 'nodenext', '--lib', 'es2023', '--types', 'node'];
const AUTHOR = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];

/** Runs programs in `cwd` with `node` first on the PATH, and without the checkout's programs that `npm run` adds. */
function shell(cwd, node = process.execPath) {
  const inherited = process.env.PATH.split(delimiter).filter((folder) => !folder.includes('node_modules'));
  const PATH = [join(cwd, 'node_modules/.bin'), dirname(node), ...inherited].join(delimiter);
  const env = { ...process.env, PATH, STATION_HOME: join(cwd, 'home') };
  return (program, ...args) => execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
}

function pack(clone) {
  const run = shell(clone);
  // Packing builds, and the build needs no native addon.
  run('npm', 'ci', '--ignore-scripts');
  const tarball = join(clone, run('npm', 'pack', '--silent').trim().split('\n').at(-1));
  const files = run('tar', '-tzf', tarball).trim().split('\n');
  console.log(`tarball: ${readFileSync(tarball).length} bytes, ${files.length} files`);
  return tarball;
}

function checkTypes(run, project) {
  const installed = join(project, 'node_modules/stationmaster');
  copyFileSync(new URL('consumer.ts', import.meta.url), join(project, 'consumer.ts'));
  const reached = run('tsc', ...STRICT, '--listFiles', 'consumer.ts').split('\n');
  const shipped = run('find', join(installed, 'dist'), '-type', 'f', '!', '-name', '*.js').trim().split('\n');
  const unneeded = shipped.filter((file) => !reached.includes(file)).map((file) => relative(installed, file));
  assert.deepEqual(unneeded, []);
}

function checkLibrary(run) {
  run('cp', '-R', 'node_modules/stationmaster/examples/station-config', 'config');
  run('git', 'init', '--initial-branch', 'main', 'config');
  run('git', '-C', 'config', 'add', '--all');
  run('git', '-C', 'config', ...AUTHOR, 'commit', '-m', 'Start');
  run('station', 'follow', 'config', '--name', 'installed');
  const { notes, refusal } = JSON.parse(run('node', 'consumer.js'));
  assert.deepEqual({ notes, refusal }, { notes: [], refusal: true });
}

function tryInstall(project, node, source) {
  const run = shell(project, node);
  const major = run('node', '-p', 'parseInt(process.versions.node)').trim();
  const { typescript } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).devDependencies;
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  run('npm', 'install', source, `typescript@${typescript}`, `@types/node@${major}`);
  run('station', 'demo');
  checkTypes(run, project);
  checkLibrary(run);
}

const nodes = process.argv.length > 2 ? process.argv.slice(2).map((node) => realpathSync(node)) : [process.execPath];
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'station-install-')));
const clone = join(scratch, 'clone');
shell(scratch)('git', 'clone', ROOT, clone);
const sources = { tarball: pack(clone), git: `git+${pathToFileURL(clone).href}` };

for (const [kind, source] of Object.entries(sources)) {
  for (const [index, node] of nodes.entries()) {
    const name = `${kind} on Node ${shell(scratch)(node, '--version').trim()}`;
    const project = join(scratch, `${kind}-${index}`);
    mkdirSync(project);
    try {
      tryInstall(project, node, source);
      console.log(`${name}: passed`);
    } catch (error) {
      process.exitCode = 1;
      console.log(`${name}: FAILED in ${project}\n${error.message}\n${error.stdout ?? ''}`);
    }
  }
}
if (!process.exitCode) rmSync(scratch, { recursive: true });
