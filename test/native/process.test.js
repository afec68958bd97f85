// The native-process runtime: what runs, what it may print, and how it ends.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { outputLines } from '../../dist/adapters/runtimes/native/protocol.js';
import { nativeRuntime } from '../../dist/adapters/runtimes/native/runtime.js';
import { problem, StationError } from '../../dist/schemas/errors.js';
import { cli } from '../support/cli.js';
import { describing, processesWith, pythonPlugin } from '../support/native.js';
import { atEnd, eventually, scratch, story } from '../support/story.js';

test('static and dynamic binaries and shell, Python and Node scripts all run', async (t) => {
  const compiled = (id, ...flags) => {
    const file = join(scratch(t), id);
    const input = `#include <stdio.h>\nint main(int n, char **a) { puts(n == 2 ? ${JSON.stringify(describing(id))} : "{\\"output\\":7}"); }`;
    execFileSync('cc', ['-x', 'c', '-', '-o', file, ...flags], { input });
    return readFileSync(file);
  };
  const programs = {
    static: compiled('static', '-static'),
    dynamic: compiled('dynamic'),
    shell: `#!/bin/sh\nif [ "$1" = describe ]; then echo '${describing('shell')}'; else echo "{\\"output\\":$(cat_() { head -n 1; }; cat_ | tr 6 7)}"; fi\n`,
    python: `#!/usr/bin/env python3\nimport sys\nprint('${describing('python')}' if sys.argv[1] == 'describe' else '{"output":%d}' % (int(input()) + 1))\n`,
    node: `#!/usr/bin/env node\nconsole.log(process.argv[2] === 'describe' ? '${describing('node')}' : '{"output":7}');\n`,
  };
  const { station, first } = await story(t, (repo) => {
    for (const [id, code] of Object.entries(programs))
      repo.plugin(id, '1', { runtime: 'native-process', commands: [id], code });
  });
  for (const id of Object.keys(programs))
    assert.deepEqual([id, first.of(id).reason, await station.answer(id, 6)], [id, null, 7]);
});

test('a JavaScript module that starts with #! is told that this makes it a native program', async (t) => {
  const { repo } = await story(t);
  const file = join(scratch(t), 'q.js');
  writeFileSync(file, '#!/usr/bin/env node\n');
  assert.match((await cli(['add', file, '--dir', repo.directory])).stderr, /hint: its #! line makes it a native/);
});

test('the example tool is added, passes the standard verifiers, and edits the workspace', async (t) => {
  const tool = fileURLToPath(new URL('../../examples/plugins/text-tools/text-tools.py', import.meta.url));
  const { station, first } = await story(t, async (repo) => {
    const added = await cli([
      'add',
      tool,
      '--dir',
      repo.standard().directory,
      '--capability',
      'workspace-read,workspace-write',
    ]);
    assert.equal(added.code, 0, added.stderr);
    repo.suite('text-tools', [
      {
        name: 'replaces',
        command: 'text.replace',
        input: { text: 'a', by: 'b' },
        files: { f: 'cat' },
        expect: { files: { f: 'cbt' } },
      },
    ]);
  });
  assert.deepEqual(first.brief, ['text-tools ready 1.0.0']);
  station.owner.station.allocations.open('default').write('docs/a.txt', Buffer.from('one\ntwo\n'));
  assert.deepEqual(await station.answer('text.search', { text: 'tw' }), [{ path: 'docs/a.txt', line: 2, text: 'two' }]);
  assert.equal(await station.answer('text.search', {}), 'plugin_error');
});

test('describe is confined too, and where nothing can be confined the plugin waits while others serve', async (t) => {
  const marker = join(scratch(t), 'marker');
  const code = `#!/bin/sh\necho x > ${marker} && echo '${describing('n')}'\n`;
  assert.match(
    execFileSync('sh', ['-c', code], { encoding: 'utf8' }),
    /api_version/,
    'unconfined, it describes itself',
  );
  const { repo, station, first } = await story(t, (root) =>
    root.plugin('n', '1', { runtime: 'native-process', commands: ['n'], code }),
  );
  assert.match(first.of('n').reason, /^plugin_trapped: .*Permission denied/);

  const spawn = () => Promise.reject(StationError.from(problem('sandbox_unavailable', 'this kernel has no Landlock')));
  station.owner.station.runtimes['native-process'] = nativeRuntime({ spawn }, scratch(t));
  pythonPlugin(repo, 'n').commit();
  repo.plugin('a');
  const pass = await station.land();
  assert.deepEqual(
    [pass.brief, pass.of('n').reason],
    [['a ready 1', 'n waiting null'], 'sandbox_unavailable: n 1: this kernel has no Landlock'],
  );
});

test('each way of breaking the protocol fails that call alone, by name', async (t) => {
  const { station } = await story(t, (repo) => pythonPlugin(repo, 'n'));
  const faults = [
    ['output_invalid', `print('debugging')`],
    ['output_invalid', `print('{"output": 1, "error": "both"}')`],
    ['output_invalid', `print('{"output":' + '[' * 100000 + ']' * 100000 + '}')`],
    ['output_too_large', `\nwhile True: sys.stdout.write('x' * 65536)`],
    ['output_too_large', `\nwhile True: sys.stdout.write(' ' * 999 + '\\n')`],
    ['plugin_trapped', `sys.exit(0)`],
    ['plugin_trapped', `print('{"output": 1}', flush=True); os._exit(3)`],
    ['plugin_error', `print('{"error": "no"}')`],
  ];
  assert.equal(await station.answer('n.run', `out = sys.stdin.read()`), '');
  await station.answer(
    'n.run',
    `print('{"error": "no"}', flush=True); time.sleep(0.2); open('tidied', 'w'); sys.exit(1)`,
  );
  assert.deepEqual(station.owner.station.allocations.open('default').list(''), ['tidied']);
  for (const [code, python] of faults) assert.equal(await station.answer('n.run', python), code, python);
  assert.equal(
    await station.answer('n.run', `sys.stderr.write('x' * 10000000); out = 'x' * 1000000`),
    'x'.repeat(1_000_000),
  );
});

test('lines come out the same however the stream is cut', async () => {
  const property = fc.asyncProperty(
    fc.array(fc.string({ unit: 'grapheme', minLength: 1 })),
    fc.integer({ min: 1, max: 9 }),
    async (texts, size) => {
      const lines = texts.map((text) => JSON.stringify(text));
      const bytes = Buffer.from(lines.join('\r\n\n'));
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
        bytes.subarray(index * size, (index + 1) * size),
      );
      const found = [];
      for await (const line of outputLines(chunks)) found.push(line);
      assert.deepEqual(found, lines);
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 100 });
});

test('time-out, cancel, revocation and a narrowed grant each leave no process behind, and keep its edits', async (t) => {
  const { repo, station } = await story(t, (root) =>
    pythonPlugin(pythonPlugin(root, 'n'), 'brief').grant('brief', { limits: { timeout_ms: 3000 } }),
  );
  const alive = () => processesWith(join(station.home.cache, 'programs')).length;
  const ends = async (id, code, end) => {
    const cancel = new AbortController();
    const ended = station.answer(`${id}.run`, `open('${code}', 'w').close(); os.fork(); os.fork(); time.sleep(600)`, {
      signal: cancel.signal,
    });
    await eventually(() => alive() === 4);
    await end(cancel);
    assert.deepEqual([await ended, alive()], [code, 0]);
  };
  const by = { plugin: 'n', by: 'test', why: null };
  await ends('brief', 'timed_out', () => {});
  await ends('n', 'cancelled', (cancel) => cancel.abort());
  await ends('n', 'plugin_revoked', () => station.ask('revoke', by));
  await station.ask('restore', by);
  await ends('n', 'capability_denied', () => (repo.grant('n', { capabilities: ['workspace-read'] }), station.land()));
  assert.deepEqual(station.owner.station.allocations.open('default').list(''), [
    'cancelled',
    'capability_denied',
    'plugin_revoked',
    'timed_out',
  ]);
});

test('a process calls a service, and hears a refusal as an answer', async (t) => {
  const server = createServer((_request, response) => response.end('pong'));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  atEnd(t, () => server.close().closeAllConnections());
  const capabilities = ['service-call'];
  const { station } = await story(t, (repo) =>
    pythonPlugin(repo, 'n', { capabilities })
      .grant('n', { capabilities, services: ['api'] })
      .document('services/api.yaml', 'Service', {
        id: 'api',
        http: { origin: `http://127.0.0.1:${server.address().port}`, paths: ['/ping'] },
      }),
  );
  const call = (service) =>
    `print(json.dumps({'call': {'service': '${service}', 'request': {'path': '/ping'}}}), flush=True); out = json.loads(input())`;
  assert.equal((await station.answer('n.run', call('api'))).output.body, 'pong');
  assert.match((await station.answer('n.run', call('other'))).error, /^capability_denied: /);
});
