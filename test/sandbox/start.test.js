import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { numberOf } from '../../dist/adapters/sandbox/syscalls.js';
import { sh, stationRunning, yard } from './driver.js';

const at = (path) => fileURLToPath(new URL(path, import.meta.url));
const HELLO = '#include <stdio.h>\nint main() { puts("hello"); }\n';
const WITHOUT_KOFFI = `(await import('node:module')).register(
  'data:text/javascript,export const resolve = (name, from, next) => next(name.replace(/^koffi$/, "absent"), from)');`;

test('binaries and scripts run, from a file with no extension', async (t) => {
  const { root, file, confined } = yard(t, { prestart: true });
  const built = (name, ...flags) => {
    execFileSync('cc', [...flags, '-o', join(root, name), file('hello.c', HELLO)]);
    return join(root, name);
  };
  for (const program of [
    built('static', '-static'),
    built('dynamic'),
    file('sh', '#!/bin/sh\necho hello | cat'),
    file('python', '#!/usr/bin/env python3\nimport asyncio\nprint(asyncio.run(asyncio.sleep(0, "hello")))'),
    file('js', `#!/usr/bin/env node\nconsole.log(String(require('child_process').execSync('echo hello')))`),
  ])
    assert.deepEqual(await confined([program], { read: [program] }), {
      out: 'hello',
      errors: '',
      code: 0,
      signal: null,
    });
});

test("the station's Node runs wherever it is installed, and what lies beside it stays closed", async (t) => {
  const { folder, file, confinement, free } = yard(t);
  const node = join(folder('bin'), 'node');
  copyFileSync(process.execPath, node);
  const script = `node -p process.execPath; cat ${file('bin/secret', 'secret')}`;
  const station = stationRunning(confinement(sh(script)), 'confined.stdout.pipe(process.stdout)');
  const own = `const { PROCESS_ENV } = await import('${at('../../dist/adapters/sandbox/environment.js')}');`;
  const code = own + station[3].replace(/"env":\{.*?\}/, '"env":PROCESS_ENV');
  assert.equal((await free([node, ...station.slice(1, 3), code])).out, node);
});

test('compilers work in writable folders, and rename between them', async (t) => {
  const { folder, file, confined } = yard(t);
  file('work/hello.c', HELLO);
  file('work/a.ts', 'export const a: i32 = 1;');
  const modules = at('../../node_modules');
  const script = `TMPDIR=../spare make -s hello && python3 -c "import os; os.rename('hello', '../spare/hello')" &&
    ../spare/hello && node ${modules}/assemblyscript/bin/asc.js a.ts -o a.wasm && ls *.wasm`;
  const { out, errors } = await confined(sh(script), {
    read: [modules],
    state: { path: folder('spare'), writable: true },
  });
  assert.equal(out, 'hello\na.wasm', errors);
});

test('what is no program is refused with the cause', async (t) => {
  const { file, start } = yard(t);
  for (const [content, message] of [
    ['echo hello\n', /neither a program/],
    ['#!/no/such/shell\n', /interpreter.*missing/],
    ['#!/usr/bin/env python3\r\n', /CRLF/],
    ['\uFEFF#!/bin/sh\n', /byte order mark/],
  ]) {
    const program = file('program', content);
    await assert.rejects(start([program], { read: [program] }), { code: 'artifact_invalid', message });
  }
  await assert.rejects(start(sh(''), { cwd: '/usr/lib' }), { code: 'sandbox_unavailable', message: /may read/ });
});

test('when any step fails, the program never starts', async (t) => {
  const { root, work, confinement, free } = yard(t);
  const refuse = join(root, 'refuse');
  execFileSync('cc', ['-o', refuse, at('refuse.c')]);
  const station = (before) => stationRunning(confinement(sh(': >started')), 'await confined.ended', before);
  const lacking = (name, index = -1, value = 0) => [refuse, numberOf(name), index, value, ...station()].map(String);
  const claiming = (key, value) => station(`Object.defineProperty(process, '${key}', { value: '${value}' });`);
  const failures = [
    [claiming('platform', 'darwin'), 'macOS'],
    [claiming('arch', 'riscv64'), 'riscv64'],
    [station(WITHOUT_KOFFI), 'koffi'],
    [lacking('landlock_create_ruleset'), 'Linux 5.19'],
    [lacking('landlock_add_rule'), 'Landlock'],
    [lacking('landlock_restrict_self'), 'Landlock'],
    [lacking('prctl', 0, 38), 'no-new-privs'],
    [lacking('prctl', 0, 36), 'the adoption of orphans'],
    [lacking('fcntl', 1, 10), 'the kill on exit'],
    [lacking('capset'), 'capabilities'],
    [lacking('close_range'), 'descriptors'],
    [lacking('prlimit64', 1, 1), 'limits'],
    [lacking('prlimit64', 1, 9), 'limits'],
    [lacking('seccomp'), 'seccomp'],
    [lacking('sendmsg'), 'the launcher'],
  ];
  await Promise.all(
    failures.map(async ([argv, reason]) =>
      assert.match((await free(argv)).out, RegExp(`^sandbox_unavailable .*${String(reason)}`)),
    ),
  );
  assert.ok(!existsSync(join(work, 'started')));
  await free(lacking('flock'));
  assert.ok(existsSync(join(work, 'started')));
});
