// What a plan marks as gained and as lost, when a Service or an environment changes.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { cli } from '../support/cli.js';
import { Repo } from '../support/repo.js';
import { scratch } from '../support/story.js';

const http = (paths, more) => ({ http: { origin: 'https://a.invalid', paths, ...more } });

/** Each has the kind of a document, its fields before and after, and the plan's lines. */
const CASES = {
  'a narrower path is no gain, unless no wildcard matches it': [
    'Service',
    http(['/**'], { commands: { 'p.version': {} } }),
    http(['/issues/**', '/a%2Fb']),
    'gains: in p.version, the path "/a%2Fb"',
    'gains: path "/a%2Fb"',
    'changes: in p.version, the path /issues/**, already within a wider one',
    'changes: path /issues/**, already within a wider one',
    'loses: in p.version, the path /**',
    'loses: path /**',
  ],
  'another origin is a gain, also with narrower paths': [
    'Service',
    http(['/**']),
    http(['/docs'], { origin: 'https://b.invalid' }),
    'gains: origin: https://a.invalid → https://b.invalid',
    'changes: path /docs, already within a wider one',
    'loses: path /**',
  ],
  'a wider host is no loss': [
    'Service',
    { proxy: { hosts: ['a.example.com'] } },
    { proxy: { hosts: ['*.example.com'] } },
    'gains: host *.example.com:443 (EVERY host under example.com)',
    'changes: host a.example.com:443, now within a wider one',
  ],
  "an agent's subfolder and permission are gains": [
    'Service',
    { acp: { command: ['agent'], read: ['/opt/a'] } },
    { acp: { command: ['agent'], read: ['/opt/a/bin'], permit: ['execute'] } },
    'gains: permission for execute',
    'gains: reading of /opt/a/bin',
    'loses: reading of /opt/a',
  ],
  "dropping an environment's list of tools is a gain": [
    'Environment',
    { plugins: ['p'], tools: ['p.version'] },
    { plugins: ['p'] },
    'gains: tool * (EVERY tool of its plugins)',
    'changes: tool p.version, now within a wider one',
  ],
  'adding that list is a loss': [
    'Environment',
    { plugins: ['p'] },
    { plugins: ['p'], tools: ['p.version'] },
    'changes: tool p.version, already within a wider one',
    'loses: tool * (EVERY tool of its plugins)',
  ],
};

describe('gains and losses', { concurrency: 3 }, () => {
  for (const [name, [kind, before, after, ...lines]] of Object.entries(CASES))
    test(name, async (t) => {
      const repo = new Repo(join(scratch(t), 'config')).minimal().plugin('p');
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
