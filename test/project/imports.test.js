// The linter is what keeps the folders apart, so it is tested like any other guard.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { scratch } from '../support/story.js';

const TOP = fileURLToPath(new URL('../..', import.meta.url));

const FORBIDDEN = [
  ['schemas', "import '../station/station.js';"],
  ['station/invoke', "import '../../reconciler/ports.js';"],
  ['station', "import '../adapters/git/source.js';"],
  ['reconciler/gate', "import '../../adapters/git/source.js';"],
  ['reconciler', "await import('../host/home.js');"],
  ['adapters/git', "import '../../station/store/store.js';"],
  ['adapters/git', "import '../workers/pool.js';"],
  ['adapters/runtimes/javascript', "import '../../git/source.js';"],
  ['verifiers', "export { canonical } from '../schemas/json.js';"],
  ['host/commands', "import '../../verifiers/runtime.js';"],
  ['host/owner', "import '../commands/output.js';"],
  ['host/repo/audit', "await import('../../commands/output.js');"],
  ['host', "import './commands/program.js';"],
  ['ui/views', "import '../../host/serve/ui/api.js';"],
  ['examples/plugins', "import '../../schemas/json.js';"],
];

const ALLOWED = [
  ['station/invoke', "import '../../schemas/json.js';"],
  ['reconciler/gate', "import '../../station/station.js';"],
  ['adapters/git', "import '../../reconciler/ports.js';"],
  ['adapters/sandbox', "import '../../station/ports/sandbox.js';"],
  ['adapters/runtimes/javascript', "import '../../workers/pool.js';"],
  ['verifiers', "import type { Json } from '../schemas/json.js';\nexport type Value = Json;"],
  ['host/commands', "import '../../adapters/git/source.js';"],
  ['ui/views', "import type { Api } from '../../host/serve/ui/api.js';\nexport type Value = Api;"],
  ['host/commands/station', "import '../output.js';"],
];

test('the linter refuses exactly the imports that the architecture forbids', (t) => {
  const directory = scratch(t);
  copyFileSync(join(TOP, '.oxlintrc.json'), join(directory, '.oxlintrc.json'));
  const files = [...FORBIDDEN, ...ALLOWED].map(([folder, code], index) => {
    const file = `${folder}/case-${index}.ts`;
    mkdirSync(dirname(join(directory, file)), { recursive: true });
    writeFileSync(join(directory, file), `${code}\n`);
    return file;
  });
  const { stdout } = spawnSync(join(TOP, 'node_modules/.bin/oxlint'), ['--format=json'], {
    cwd: directory,
    encoding: 'utf8',
  });
  const refused = JSON.parse(stdout).diagnostics.filter(({ code }) => code.includes('no-restricted-imports'));
  assert.deepEqual(new Set(refused.map(({ filename }) => filename)), new Set(files.slice(0, FORBIDDEN.length)));
});

test('the linter refuses a cycle between subfolders, though no two files import each other', (t) => {
  const directory = scratch(t);
  const lint = (files) => {
    for (const [file, code] of Object.entries(files)) {
      mkdirSync(dirname(join(directory, file)), { recursive: true });
      writeFileSync(join(directory, file), code);
    }
    return spawnSync(process.execPath, [join(TOP, 'scripts/check-folders.js')], { cwd: directory, encoding: 'utf8' });
  };
  assert.equal(lint({ 'host/a/one.ts': "import '../b/deep/two.js';", 'host/b/x.ts': "import '../c/y.js';" }).status, 0);
  const { status, stderr } = lint({ 'host/c/z.ts': "import type { T } from '../a/other.js';" });
  assert.equal(status, 1);
  assert.match(stderr, /host\/c\/z.ts imports host\/a\//);
});

/** The source files that match `pattern`. */
function filesWith(pattern) {
  return ['schemas', 'station', 'reconciler', 'adapters', 'host']
    .flatMap((top) =>
      readdirSync(join(TOP, top), { recursive: true, encoding: 'utf8' }).map((path) => `${top}/${path}`),
    )
    .filter((path) => path.endsWith('.ts') && pattern.test(readFileSync(join(TOP, path), 'utf8')));
}

test('in the host only commands/ prints, only the ledger has SQL on its tables, and one file makes disposable stations', () => {
  const folders = (pattern, top = '') =>
    new Set(
      filesWith(pattern)
        .filter((path) => path.startsWith(top))
        .map((path) => path.split('/', 2).join('/')),
    );
  assert.deepEqual(folders(/process\.std(out|err)|console\./, 'host'), new Set(['host/commands']));
  const tables =
    'judges|desired|unapplied|first_pairings|approvals|rejections|conditions|health_failures|probations|unreported|events|outbox';
  assert.deepEqual(
    folders(new RegExp(`(FROM|INTO|JOIN|UPDATE) (${tables})\\b`)),
    new Set(['reconciler/ledger', 'station/store']),
  );
  assert.deepEqual(filesWith(/Store\.inMemory\(/), ['station/disposable.ts']);
});
