// What a plan marks as gained and as lost, when a Service or an environment changes.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { cli } from '../support/cli.js';
import { environment, factory } from '../support/environment.js';
import { Repo } from '../support/repo.js';
import { scratch } from '../support/story.js';

const http = (paths, more) => ({ http: { origin: 'https://a.invalid', paths, ...more } });

/** Each has the kind of a document, its fields before and after, and the plan's lines. */
const CASES = {
  'a narrower path is no gain, unless no wildcard matches it': [
    'Service',
    http(['/**'], { commands: { 'p.version': { paths: ['/**'] } } }),
    http(['/issues/**', '/a%2Fb']),
    'gains: in p.version, the path "/a%2Fb"',
    'gains: path "/a%2Fb"',
    'changes: in p.version, the path /issues/**, added within a wider one',
    'changes: path /issues/**, added within a wider one',
    'loses: in p.version, the path /**',
    'loses: path /**',
  ],
  "a Service's new path is not repeated for a command that has no paths of its own": [
    'Service',
    http(['/a'], { methods: ['GET', 'POST'], commands: { 'p.version': { methods: ['GET'] } } }),
    http(['/a', '/b'], { methods: ['GET', 'POST'], commands: { 'p.version': {} } }),
    'gains: in p.version, the method POST',
    'gains: path /b',
  ],
  'a star that is no wildcard is marked': [
    'Service',
    http(['/a']),
    http(['/a', '/b/*/**', '/c/*.json', '/d/**/e']),
    'gains: path /b/*/**',
    'gains: path /c/*.json (has a * that is NO wildcard)',
    'gains: path /d/**/e (has a * that is NO wildcard)',
  ],
  'another origin is a gain, also with narrower paths': [
    'Service',
    http(['/**']),
    http(['/docs'], { origin: 'https://b.invalid' }),
    'gains: origin: https://a.invalid → https://b.invalid',
    'changes: path /docs, added within a wider one',
    'loses: path /**',
  ],
  'a wider host is no loss': [
    'Service',
    { proxy: { hosts: ['a.example.com'] } },
    { proxy: { hosts: ['*.example.com'] } },
    'gains: host *.example.com:443 (EVERY host under example.com)',
    'changes: host a.example.com:443, dropped, but within a wider one',
  ],
  "an agent's subfolder and permission are gains": [
    'Service',
    { acp: { command: ['agent'], read: ['/opt/a'] } },
    { acp: { command: ['agent'], read: ['/opt/a/bin'], permit: ['execute'] } },
    'gains: permission for execute',
    'gains: reading of /opt/a/bin',
    'loses: reading of /opt/a',
  ],
  "an agent's secret is a gain": [
    'Service',
    { acp: { command: ['agent'] } },
    { acp: { command: ['agent'], secrets: { KEY: { env: 'ADMIN' } } } },
    'gains: secret KEY: none → {"env":"ADMIN"}',
  ],
  "a builder's plugin is a gain": [
    'Service',
    { builder: { plugins: ['p'], contract: 'standard', key: { env: 'KEY' } } },
    { builder: { plugins: ['p', 'q'], contract: 'standard', key: { env: 'KEY' } } },
    'gains: proposals for q',
  ],
  "a model's address, key and further model are gains, and another default shows": [
    'Service',
    { model: { base_url: 'https://a.invalid/v1', models: ['a', 'b'] } },
    { model: { base_url: 'https://b.invalid/v1', models: ['b', 'a', 'c'], key: { env: 'KEY' } } },
    'gains: address: https://a.invalid/v1 → https://b.invalid/v1',
    'gains: key: none → {"env":"KEY"}',
    'gains: model c',
    'changes: default model: a → b',
  ],
  "dropping a toolchain's low limit is a gain": [
    'Service',
    { toolchain: { command: ['cc'], limits: { forks: 1 } } },
    { toolchain: { command: ['cc'] } },
    'gains: limit forks: 1 → 4096',
  ],
  'a further plugin gives all its tools to an environment with no list': [
    'Environment',
    { plugins: ['p'] },
    { plugins: ['p', 'q'] },
    'gains: tool * (EVERY tool of q)',
    'changes: plugins: ["p"] → ["p","q"]',
  ],
  'a tool in a new list is a gain if it may come from a further plugin': [
    'Environment',
    { plugins: ['p'] },
    { plugins: ['p', 'q'], tools: ['p.version', 'q.version'] },
    'gains: tool p.version',
    'gains: tool q.version',
    'changes: plugins: ["p"] → ["p","q"]',
    'loses: tool * (EVERY tool of p)',
  ],
  'a tool in a dropped list is a loss if its plugin may have gone': [
    'Environment',
    { plugins: ['p', 'q'], tools: ['q.version'] },
    { plugins: ['p'] },
    'gains: tool * (EVERY tool of p)',
    'changes: plugins: ["p","q"] → ["p"]',
    'loses: tool q.version',
  ],
  "dropping an environment's list of tools is a gain": [
    'Environment',
    { plugins: ['p'], tools: ['p.version'] },
    { plugins: ['p'] },
    'gains: tool * (EVERY tool of p)',
    'changes: tool p.version, dropped, but within a wider one',
  ],
  'adding that list is a loss': [
    'Environment',
    { plugins: ['p'] },
    { plugins: ['p'], tools: ['p.version'] },
    'changes: tool p.version, added within a wider one',
    'loses: tool * (EVERY tool of p)',
  ],
};

describe('gains and losses', { concurrency: 3 }, () => {
  for (const [name, [kind, before, after, ...lines]] of Object.entries(CASES))
    test(name, async (t) => {
      const repo = new Repo(join(scratch(t), 'config')).minimal().plugin('p').plugin('q');
      const write = (fields) => repo.document(`${kind.toLowerCase()}s/x.yaml`, kind, { id: 'x', ...fields });
      write(before).commit();
      write(after);
      const { json, stdout } = await cli(['plan', '--base', 'main', '--json'], { cwd: repo.directory });
      assert.deepEqual(
        json.authority?.map(({ effect, text }) => `${effect}: ${text}`),
        lines,
        stdout,
      );
    });
});

test("a contract's lists for builders and an environment's tool gates and guards show with their direction", async (t) => {
  const repo = new Repo(join(scratch(t), 'config')).minimal().plugin('p');
  factory(repo, 'gate', { bound: { tool_gates: { any: true }, guards: { any: true } } });
  repo.edit('contracts/standard.yaml', { tools: ['builder.read'] });
  environment(repo, ['p', 'gate']).commit();
  repo.edit('contracts/standard.yaml', { tools: undefined, input_refs: ['source'] });
  environment(repo, ['p']);
  const { json } = await cli(['plan', '--base', 'main', '--json'], { cwd: repo.directory });
  assert.deepEqual(
    json.authority.filter(({ effect }) => effect !== 'changes').map(({ effect, text }) => `${effect}: ${text}`),
    [
      'gains: for builders, the tool * (EVERY tool)',
      'weaker: drops the guards of gate',
      'weaker: drops the tool gates of gate',
      'loses: for builders, the input * (EVERY input)',
    ],
  );
});

test("another model Service for an environment's runs is a gain, and its document is not repeated", async (t) => {
  const repo = new Repo(join(scratch(t), 'config')).minimal();
  factory(repo, 'loop', { target_kind: 'actor-loop' });
  for (const id of ['near', 'far'])
    repo.document(`services/${id}.yaml`, 'Service', {
      id,
      model: { base_url: `https://${id}.invalid`, models: ['m'] },
    });
  environment(repo, ['loop'], { agent: { loop: 'loop', model: 'near' } }).commit();
  environment(repo, ['loop'], { agent: { loop: 'loop', model: 'far', max_steps: 5 } });
  const { json, stdout } = await cli(['plan', '--base', 'main', '--json'], { cwd: repo.directory });
  assert.deepEqual(
    json.authority?.map(({ effect, text }) => `${effect}: ${text}`),
    ['gains: runs that ask the model Service: near → far', 'loses: steps of a run: 50 → 5'],
    stdout,
  );
});

test('a new command is marked if the grant does not give it', async (t) => {
  const repo = new Repo(join(scratch(t), 'config')).minimal().plugin('p');
  repo.commit();
  repo.edit('plugins/p.yaml', { commands: ['p.version', 'p.given', 'p.withheld'] });
  repo.edit('grants/p.yaml', { commands: ['p.version', 'p.given'] });
  const { json } = await cli(['plan', '--base', 'main', '--json'], { cwd: repo.directory });
  assert.deepEqual(
    json.plugins[0].fields.map(({ text }) => text),
    ['adds command p.given', 'adds command p.withheld (not granted)', 'drops command p.do'],
  );
});

test('a granted command is marked if the manifest does not have it', async (t) => {
  const repo = new Repo(join(scratch(t), 'config')).minimal().plugin('p');
  repo.grant('p', { commands: ['p.old'] }).commit();
  repo.grant('p', { commands: ['p.do', 'p.verison'] });
  const { json } = await cli(['plan', '--base', 'main', '--json'], { cwd: repo.directory });
  assert.deepEqual(
    json.authority.map(({ effect, text }) => `${effect}: ${text}`),
    ['gains: command p.do', 'gains: command p.verison (not in its manifest)', 'loses: command p.old'],
  );
});

test('a plan says when a health probe would not run, whether its command is withheld or the probe is new', async (t) => {
  const repo = new Repo(join(scratch(t), 'config')).minimal();
  const health = (id) => ({ health: { command: `${id}.version` } });
  for (const id of ['disabled', 'granted', 'known', 'upgraded', 'withheld']) repo.plugin(id, '1', health(id));
  repo
    .plugin('added')
    .grant('added', { commands: [] })
    .grant('known', { commands: [] })
    .grant('upgraded', { commands: [] })
    .commit();
  repo.edit('plugins/added.yaml', health('added')).manifest('upgraded', '2', health('upgraded'));
  repo.grant('disabled', { commands: [], disabled: true });
  repo.grant('granted', { commands: ['granted.version'] }).grant('withheld', { commands: ['withheld.do'] });
  const { json } = await cli(['plan', '--base', 'main', '--json'], { cwd: repo.directory });
  assert.deepEqual(
    json.consequences.map(({ outcome, plugin }) => `${outcome} ${plugin}`),
    ['revoked disabled', 'unprobed added', 'unprobed upgraded', 'unprobed withheld'],
  );
});

/** The plan's gains, once `change` has followed a commit of `base`. */
async function gainsOf(t, base, change) {
  const repo = new Repo(join(scratch(t), 'config')).minimal();
  base(repo).commit();
  change(repo);
  const { json, stdout } = await cli(['plan', '--base', 'main', '--json'], { cwd: repo.directory });
  assert.ok(json.authority, stdout);
  return json.authority.filter(({ effect }) => effect === 'gains').map(({ text }) => text);
}

test("a renamed command gains all of a Service, unless the Service's limits follow it", async (t) => {
  const limiting = (repo, command) =>
    repo.document('services/x.yaml', 'Service', {
      id: 'x',
      ...http(['/**'], { commands: { [command]: { paths: ['/a'] } } }),
    });
  const base = (repo) => limiting(repo.plugin('p').grant('p', { services: ['x'] }), 'p.do');
  const rename = (repo) => repo.edit('plugins/p.yaml', { commands: ['p.version', 'p.act'] });
  const reachAfter = async (change) => (await gainsOf(t, base, change)).filter((text) => text.includes('the Service'));
  assert.deepEqual(await reachAfter(rename), ['in p.act, ALL of the Service x: GET at /**']);
  assert.deepEqual(await reachAfter((repo) => limiting(rename(repo), 'p.act')), ['in p.act, the Service x: GET at /a']);
});

test('a tool that is no longer pinned as read-only gains changes to the workspace, if its plugin may make any', async (t) => {
  const tools = (readOnlyHint) => [{ name: 'lint', input_schema: { type: 'object' }, annotations: { readOnlyHint } }];
  const server = { runtime: 'mcp-stdio', commands: ['s.lint'], run: { command: 'node' }, tools: tools(true) };
  const gainsWith = (capabilities) =>
    gainsOf(
      t,
      (repo) => repo.plugin('s', '1', { ...server, capabilities }),
      (repo) => repo.edit('plugins/s.yaml', { tools: tools(false) }),
    );
  assert.deepEqual(await gainsWith(['workspace-read', 'workspace-write']), [
    'in s.lint, changes to the workspace, since it is no longer pinned as read-only',
  ]);
  assert.deepEqual(await gainsWith(['workspace-read']), []);
});

test('a new environment gains its tools, and the files that it does not hide', async (t) => {
  const gainsWith = (fields) =>
    gainsOf(
      t,
      (repo) => repo.plugin('p'),
      (repo) => environment(repo, ['p'], fields),
    );
  assert.deepEqual(await gainsWith({}), [
    'tool * (EVERY tool of p)',
    'access to the files that are hidden or protected by default',
  ]);
  assert.deepEqual(await gainsWith({ tools: ['p.do'], workspace: { mode: 'copy' } }), ['tool p.do']);
});

test('a builder that moves to a wider contract gains what that gives', async (t) => {
  const under = (contract) => (repo) =>
    repo
      .plugin('p')
      .contract('small', ['judge'], { tools: ['builder.read'] })
      .document('services/x.yaml', 'Service', { id: 'x', builder: { plugins: ['p'], contract, key: { env: 'KEY' } } });
  assert.deepEqual(await gainsOf(t, under('small'), under('standard')), ['for builders, the tool * (EVERY tool)']);
  assert.deepEqual(await gainsOf(t, under('standard'), under('small')), []);
});
