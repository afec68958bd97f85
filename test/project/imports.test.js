// The linter is what keeps the folders apart, so it is tested like any other guard.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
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
  ['host/cli', "import '../../verifiers/runtime.js';"],
  ['examples/plugins', "import '../../schemas/json.js';"],
];

const ALLOWED = [
  ['station/invoke', "import '../../schemas/json.js';"],
  ['reconciler/gate', "import '../../station/station.js';"],
  ['adapters/git', "import '../../reconciler/ports.js';"],
  ['adapters/runtimes/javascript', "import '../../workers/pool.js';"],
  ['verifiers', "import type { Json } from '../schemas/json.js';\nexport type Value = Json;"],
  ['host/cli', "import '../../adapters/git/source.js';"],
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
