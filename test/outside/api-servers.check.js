// Popular MCP servers that call an API with a key, each unmodified. docs/reference/tested-servers.md lists them.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parse } from 'yaml';
import { certificateFor } from '../support/certificate.js';
import { scratch } from '../support/story.js';
import { added, mockApi, textOf } from './compared.js';

const KEY = 'key-0123456789';

const SERVERS = [
  {
    spec: 'npm:@notionhq/notion-mcp-server@2.5.2',
    secret: 'NOTION_TOKEN',
    wordsFor: (host) => ['--env', `BASE_URL=https://${host}`],
    request: ['API-get-self'],
    answer: { object: 'user', name: 'night-train' },
  },
  {
    spec: 'npm:@upstash/context7-mcp@4.7.1',
    secret: 'CONTEXT7_API_KEY',
    wordsFor: (host) => ['--env', `CONTEXT7_API_URL=https://${host}/api`],
    request: ['resolve-library-id', { query: 'times', libraryName: 'trains' }],
    answer: { results: [{ id: '/acme/night-train', title: 'Trains', description: 'Timetables' }] },
  },
  {
    spec: 'npm:@sentry/mcp-server@0.39.0',
    secret: 'SENTRY_ACCESS_TOKEN',
    wordsFor: (host) => ['--', `--host=${host}`],
    request: ['find_organizations'],
    answer: [{ id: '1', slug: 'night-train', name: 'Depot' }],
  },
];

for (const { spec, secret, wordsFor, request, answer } of SERVERS)
  test(`${spec} works with its key, and then through an http Service that holds the key`, async (t) => {
    const certificate = certificateFor(scratch(t), 'localhost');
    const api = await mockApi(t, answer, certificate);
    const access = ['--host', api.host, '--secret', secret];
    const options = { secrets: { [secret]: KEY }, authority: certificate.file };
    const { same, governed, effects, plugin, repo, station } = await added(
      t,
      [spec, ...access, ...wordsFor(api.host)],
      options,
    );
    const assertSameCall = async () => {
      const { result, heard } = await same(async ({ call }) => ({
        result: await call(...request),
        heard: api.heard.splice(0).at(-1),
      }));
      assert.match(textOf(result), /night-train/);
      assert.equal(heard[1], `Bearer ${KEY}`);
    };
    const requests = (outcome) => effects().filter((effect) => new RegExp(`-api GET /\\S+: ${outcome}$`).test(effect));
    await assertSameCall();
    assert.deepEqual(requests('done'), []);

    await station('add', `plugin:${plugin.id}`, ...access, '--header', `Authorization: Bearer \${secret:${secret}}`);
    assert.ok(!repo.read(`grants/${plugin.id}.yaml`).includes(secret));
    repo.commit();
    await station('reconcile');
    await assertSameCall();
    assert.notDeepEqual(requests('done'), []);

    const service = `services/${plugin.id}-api.yaml`;
    repo.edit(service, { http: { ...parse(repo.read(service)).http, paths: ['/elsewhere'] } }).commit();
    await station('reconcile');
    await governed.call(...request);
    assert.deepEqual(api.heard, []);
    assert.notDeepEqual(requests('request_denied'), []);
  });
