// The client that the conformance suite runs: it adds the suite's server, lands it, signs in and calls its tools.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cli } from '../support/cli.js';
import { Repo } from '../support/repo.js';
import { Browser } from '../team/provider.js';
import { signingIn } from '../team/remote-server.js';

const top = mkdtempSync(join(tmpdir(), 'station-conformance-'));
process.on('exit', () => rmSync(top, { recursive: true }));
const repo = new Repo(join(top, 'config')).minimal();
const { client_id, client_secret, toolCalls } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');
const options = { cwd: repo.directory, home: join(top, 'home'), env: { CLIENT_SECRET: client_secret } };

function checked({ code, json, stdout, stderr }) {
  if (code === 0) return json;
  console.error(stdout, stderr);
  return process.exit(1);
}

const withBrowser = async (...words) => checked(await signingIn([...words, '--json'], options, new Browser()));
const registered = client_id ? ['--client-id', client_id, '--client-secret', 'CLIENT_SECRET'] : [];
const { plugin } = await withBrowser('add', process.argv.at(-1), '--mcp', '--id', 'r', ...registered);
repo.commit();
for (const words of [['follow', '.', '--name', 'check'], ['reconcile']]) checked(await cli(words, options));
if (repo.read('grants/r.yaml').includes('oauth')) await withBrowser('login', 'r');
for (const { name, arguments: input } of toolCalls ?? [{ name: plugin.tools[0].name, arguments: { a: 1, b: 2 } }])
  checked(await cli(['invoke', `r.${name}`, '--input', JSON.stringify(input)], options));
