// A loopback npm registry, and a small MCP server to publish on it.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pack } from '../../dist/host/repo/authoring/servers/archive.js';
import { atEnd } from '../support/story.js';

export const serverCode = (tools) => `#!/usr/bin/env node
require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const hello = { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'test', version: '1' } };
  const result = { initialize: hello, 'tools/list': { tools: ${JSON.stringify(tools)} } }[method];
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...(result ? { result } : { error: { code: -32601, message: 'no' } }) }));
});`;

export async function registry(t, directory) {
  const answers = new Map();
  const packages = new Map();
  const requests = [];
  const server = createServer((request, response) => {
    const path = decodeURIComponent(request.url);
    requests.push(path);
    response.writeHead(answers.has(path) ? 200 : 404).end(answers.get(path) ?? '{}');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  atEnd(t, () => server.close());
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    url,
    requests,
    env: {
      ...Object.fromEntries(Object.keys(process.env).flatMap((name) => (/^npm_/i.test(name) ? [[name]] : []))),
      npm_config_registry: url,
      npm_config_noproxy: '127.0.0.1',
      npm_config_userconfig: join(directory, 'npmrc'),
      npm_config_cache: join(directory, 'npm-cache'),
    },
    /** Returns the address of the tarball. */
    publish(manifest, files = {}) {
      const { name, version } = manifest;
      const entries = Object.entries({ ...files, 'package.json': JSON.stringify(manifest) });
      const bytes = pack(new Map(entries.map(([path, text]) => [`package/${path}`, { bytes: Buffer.from(text) }])));
      const path = `/${name}/-/${version}.tgz`;
      const dist = { tarball: url + path, shasum: createHash('sha1').update(bytes).digest('hex') };
      packages.set(name, { ...packages.get(name), [version]: { ...manifest, dist } });
      answers.set(path, bytes);
      answers.set(`/${name}`, JSON.stringify({ name, 'dist-tags': { latest: version }, versions: packages.get(name) }));
      return dist.tarball;
    },
  };
}
