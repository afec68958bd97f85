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
    ['npx -y mcp-remote', /no address/],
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
      hosted: { url: 'http://mcp.example/', headers: { Authorization: 'Bearer fourth-value' } },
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
      'Left out hosted: the address must start with https://',
      '  LOCAL_API_KEY  for local, from env.API_KEY',
      'Added 2 of 5 servers.',
    ])
      assert.ok(stdout.includes(line), `${line} in ${stdout}`);
    const { plugins, workspace } = parse(read('environments/e.yaml'));
    assert.deepEqual([plugins, workspace], [['my-notes', 'local'], { mode: 'live' }]);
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

test('a secret is found behind a dash, a semicolon, a reference or a slash, and a setting is left alone', () => {
  const secrets = {
    DATABASE_URL: 'sqlserver://localhost;database=app;password=Xk29fjQ81zLm',
    BASIC_AUTH: '${env:U}:swordfish',
    X_CREDENTIALS: '/Ab9x/Qm3Zp81LmQw7Rt5Vbn3',
  };
  const plain = { MAX_TOKENS: '4096', KEYBOARD: 'us', AUTH_MODE: 'oauth', AUTHOR: 'someone', PGHOST: 'db.example' };
  const args = '--password -hunter -pS3cretPw99 --no-auth --oauth2 -v -port 80'.split(' ');
  const settings = new Settings('x', entry('', { ...secrets, ...plain }), { path: 'npm:x', args });
  assert.deepEqual(settings.env, plain);
  assert.equal(
    settings.args.join(' '),
    '--password ${secret:X_PASSWORD} ${secret:X_SECRET} --no-auth --oauth2 -v -port 80',
  );
  assert.ok(settings.hosts.has('db.example:5432'));
  assert.deepEqual(settings.notes, ['For x, PGHOST comes with no port, so it may reach db.example at port 5432.']);
});

test("import keeps the client's restrictions, and no later add packs what it left out", sandboxed, async (t) => {
  const { top, station, ok, read } = await setUp(t, { KEY: 'sk-0a1b2c3d4e5f' });
  const code = serverCode([tool('list'), tool('drop')]);
  const project = fill(join(top, 'project'), {
    'main.js': code,
    'account.json': JSON.stringify({ key: `-----BEGIN PRIVATE KEY-----\n${'A'.repeat(64)}\n` }),
    'config/secrets.yml': '',
    'pem.js': 'const header = "-----BEGIN PRIVATE KEY-----\\n" + body;',
    '.codex/config.toml': `[mcp_servers.own]\ncommand = "node"\nargs = ["main.js"]\ndisabled_tools = ["drop"]
      tool_timeout_sec = 300\nenv = { KEY = "sk-0a1b2c3d4e5f" }
      [mcp_servers.other]\ncommand = "node"\nargs = ["../other/main.js"]`,
  });
  fill(join(top, 'other'), { 'main.js': `${code}\n// sk-0a1b2c3d4e5f` });
  const packing = '  packed main.js, pem.js\n  left out as private: .codex, account.json, config/secrets.yml\n';
  const { stdout } = await station('import', join(project, '.codex/config.toml'));
  for (const line of [
    packing,
    'the grant does not give own.drop',
    'Left out other: the value of KEY stands in main.js',
  ])
    assert.ok(stdout.includes(line), `${line} in ${stdout}`);
  const { commands, limits } = parse(read('grants/own.yaml'));
  assert.deepEqual([commands, limits], [['own.list'], { timeout_ms: 300_000 }]);

  assert.ok((await ok('add', project, '--id', 'own')).includes(packing));
  assert.match((await station('add', 'plugin:own', '--env', 'X=sk-0a1b2c3d4e5f')).stderr, /secret_in_repo/);
});
