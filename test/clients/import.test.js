import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { parse } from 'yaml';
import { readEntries } from '../../dist/host/clients/entries.js';
import { Settings } from '../../dist/host/repo/authoring/import/settings.js';
import { sourceOf } from '../../dist/host/repo/authoring/import/source.js';
import { serverCode } from '../servers/packaging-registry.js';
import { fill, sandboxed, setUp, tool } from '../servers/packaging-setup.js';
import { scratch } from '../support/story.js';

const entry = (line, env = {}) => ({ name: 'x', project: '/nowhere/project', words: line.split(' '), env });

test("each client's format gives the same servers, comments and all", async (t) => {
  const server = '{ "command": "npx", "args": ["-y", "a", 8080,], "env": { "KEY": "${env:KEY}" } }';
  const files = {
    'claude.json': `\uFEFF{\r\n  // Ours\r\n  "mcpServers": { "a": ${server}, },\r\n}`,
    '.claude.json': `{ "projects": { "/p": { "mcpServers": { "a": ${server} } } } }`,
    '.cursor/mcp.json': '{ "mcpServers": { "a": { "command": "npx -y \'a\' 8080", "env": { "KEY": "${env:KEY}" } } } }',
    '.vscode/mcp.json': `{ /* See the wiki */ "inputs": [], "servers": { "a": ${server} } }`,
    'settings.json': `{ "mcp": { "servers": { "a": ${server} } } }`,
    'config.toml':
      '# Ours\nmodel = "m"\n[mcp_servers.a]\ncommand = "npx"\nargs = ["-y", "a", "8080"]\nenv_vars = ["KEY"]\n',
  };
  const folder = fill(scratch(t), files);
  for (const file of Object.keys(files)) {
    const found = (await readEntries(join(folder, file))).map(({ name, words, env }) => [name, words, env]);
    assert.deepEqual(found, [['a', ['npx', '-y', 'a', '8080'], { KEY: '${env:KEY}' }]], file);
  }
  for (const [file, text, message] of [
    ['a.json', '{\n"mcpServers": { "a": "hunter2" "b": 1 } }', /is not JSON: comma expected$/],
    ['a.toml', 'key = hunter2', /^[^\n]*is not TOML: [^\n]*$/],
    ['b.json', Buffer.from('\uFEFF{}', 'utf16le'), /UTF-16/],
    ['c.json', '{}', /lists no server/],
    ['d.json', '['.repeat(1e5), /nests too deeply/],
  ])
    await assert.rejects(readEntries(join(fill(folder, { [file]: text }), file)), {
      code: 'client_config_invalid',
      message,
    });
});

test('a package is told from its runner, and whatever cannot be carried over is refused', () => {
  for (const [line, ...expected] of [
    ['npx -y @a/b@latest --port 1', 'npm:@a/b@latest', undefined, ['--port', '1']],
    ['cmd /c npx.cmd --package=a@1.2.3 b c', 'npm:a@1.2.3', 'b', ['c']],
    ['pnpm dlx a', 'npm:a', undefined, []],
    ['/opt/bin/uvx --python 3.12 --from a[x]==1.0 b', 'pypi:a[x]==1.0', 'b', []],
    ['uv tool run a@latest -v', 'pypi:a@latest', undefined, ['-v']],
  ]) {
    const { path, command, args } = sourceOf(entry(line));
    assert.deepEqual([path, command, args], expected);
  }
  for (const [line, message] of [
    ['npx --registry=https://own.example a', /option --registry/],
    ['uvx --index-url https://own.example a', /option --index-url/],
    ['npx github:a/b', /not given a package/],
    ['npx -y mcp-remote https://a.example', /remote/],
    ['docker run -i a', /container/],
    ['python3 -m a', /module/],
    ['uv run a.py', /through uv/],
    ['node absent.js', /no file \/nowhere\/project\/absent\.js/],
  ])
    assert.throws(() => sourceOf(entry(line)), { code: 'server_not_imported', message });
});

test('secrets are taken out of arguments and variables, paths become directories, and addresses give hosts', () => {
  const env = {
    API_KEY: 'plainword',
    ODD: 'ghp_a1B2c3D4e5',
    PHRASE: 'p@ss!word',
    AWS_SECRET: '/wJalr/K7MDENG',
    FROM_CLIENT: '${env:OTHER}',
    ASKED: '${input:ask-me}',
    HEADERS: '{"Authorization": "Bearer ${env:TOKEN}"}',
    MIXED: '${env:USER_NAME}:hunter22',
    LEVEL: '${LEVEL:-debug}',
    AUTH_ENABLED: 'true',
    SITE_URL: 'http://wiki.example/api/v2',
    DB_HOST: 'db.example',
    DB_PORT: '5432',
    MEMORY_FILE: '/Users/someone/memory.json',
    PATH: '/opt/bin',
  };
  const args =
    '--token abc --api-key=xyz postgres://app:pw@pg.example/db postgres://app@pg.example/db --mode read-only sk-0a1b2c3d4e ${workspaceFolder}/docs /Users/someone/a /Users/someone/b'.split(
      ' ',
    );
  const settings = new Settings('x', entry('', env), { path: 'npm:x', args });
  assert.deepEqual(settings.env, {
    HEADERS: '{"Authorization": "Bearer ${secret:TOKEN}"}',
    LEVEL: 'debug',
    AUTH_ENABLED: 'true',
    SITE_URL: env.SITE_URL,
    DB_HOST: env.DB_HOST,
    DB_PORT: '5432',
    MEMORY_FILE: '${state}/memory.json',
  });
  assert.equal(
    settings.args.join(' '),
    '--token ${secret:X_TOKEN} --api-key=${secret:X_API_KEY} ${secret:X_URL} postgres://app@pg.example/db --mode read-only ${secret:X_SECRET} ${workspace}/docs ${workspace}',
  );
  assert.deepEqual(
    settings.secrets.map(({ name, variable }) => (name === variable ? name : `${name}=${variable}`)),
    [
      'API_KEY',
      'ODD',
      'PHRASE',
      'AWS_SECRET',
      'FROM_CLIENT=OTHER',
      'ASKED',
      'TOKEN',
      'MIXED',
      'X_TOKEN',
      'X_API_KEY',
      'X_URL',
      'X_SECRET',
    ],
  );
  assert.deepEqual([...settings.hosts], ['wiki.example:80', 'db.example:5432', 'pg.example:5432']);
});

test(
  'import adds what it can, lists what it packs, keeps every secret out, and says what it left',
  sandboxed,
  async (t) => {
    const home = scratch(t);
    const { npm, repo, station, ok, read } = await setUp(t, { HOME: home });
    const code = serverCode([tool('list')]);
    npm.publish({ name: 'notes-mcp', version: '1.0.0', bin: 'main.js' }, { 'main.js': code });
    const local = (script, API_KEY) => ({ command: 'node', args: [script], env: { API_KEY } });
    const mcpServers = {
      'My Notes': { command: 'npx', args: ['-y', 'notes-mcp', '.'], env: { API_KEY: 'first-value' } },
      local: local('src/main.js', 'second-value'),
      leaky: local('../leaky/main.js', 'third-value'),
      loose: local('~/loose.js'),
      hosted: { url: 'https://mcp.example/', headers: { Authorization: 'Bearer fourth-value' } },
    };
    fill(home, {
      'loose.js': code,
      'package.json': '{}',
      'leaky/main.js': `${code}\n// third-value`,
      ...Object.fromEntries(
        ['.env', 'server.pem', 'venv/pyvenv.cfg', 'package.json'].map((name) => [`project/${name}`, '{}']),
      ),
      'project/src/main.js': code,
      'project/servers.json': JSON.stringify({ mcpServers }),
    });
    const file = join(home, 'project/servers.json');
    assert.match(
      (await station('import', file, '--host', 'absent=a.example')).stderr,
      /its servers are my-notes, local/,
    );

    const {
      code: exit,
      stdout,
      stderr,
    } = await station('import', file, '--environment', 'e', '--host', 'local=api.example');
    assert.equal(exit, 1, stderr);
    for (const line of [
      '  packed package.json, src/main.js\n',
      'Left out leaky: the value of API_KEY stands in main.js',
      `Left out loose: ${home} is a home folder`,
      'Left out hosted: it is a remote server',
      '  LOCAL_API_KEY  for local, from env.API_KEY',
      'Added 2 of 5 servers.',
    ])
      assert.ok(stdout.includes(line), `${line} in ${stdout}`);
    assert.deepEqual(parse(read('environments/e.yaml')).plugins, ['my-notes', 'local']);
    assert.deepEqual(parse(read('grants/my-notes.yaml')).capabilities, ['workspace-read', 'workspace-write']);
    assert.deepEqual(parse(read('grants/local.yaml')).secrets, { API_KEY: { env: 'LOCAL_API_KEY' } });
    await ok('validate');
    repo.commit();
    const bytesOf = (path) =>
      path.endsWith('.gz')
        ? gunzipSync(readFileSync(join(repo.directory, path)))
        : readFileSync(join(repo.directory, path));
    assert.doesNotMatch(
      [stdout, stderr, ...repo.git('ls-files').split('\n').map(bytesOf)].join(),
      /(first|second|third|fourth)-value/,
    );

    assert.match((await station('import', file)).stdout, /Left out local: the repo already has a plugin local/);
    assert.match((await station('add', home, '--command', 'loose.js')).stderr, /home_not_packed/);
    assert.equal(repo.git('status', '--short'), '');
  },
);
