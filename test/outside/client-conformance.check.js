// The official MCP conformance suite, with the station as the client of a remote server. docs/reference/remote-servers.md lists
// the scenarios that are left out.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { scratch } from '../support/story.js';

const AUTH = `metadata-default metadata-var1 metadata-var2 metadata-var3 scope-from-www-authenticate scope-from-scopes-supported
  scope-omitted-when-undefined scope-retry-limit token-endpoint-auth-basic token-endpoint-auth-post token-endpoint-auth-none
  pre-registration 2025-03-26-oauth-metadata-backcompat resource-mismatch offline-access-scope offline-access-not-supported
  iss-supported iss-not-advertised iss-supported-missing iss-wrong-issuer iss-unexpected iss-normalized metadata-issuer-mismatch`;
const SCENARIOS = [
  'tools_call',
  'sse-retry',
  'http-standard-headers',
  'http-custom-headers',
  ...AUTH.split(/\s+/).map((name) => `auth/${name}`),
];
const COMMAND = `'${process.execPath}' '${join(import.meta.dirname, 'conformance-client.js')}'`;

for (const scenario of SCENARIOS)
  test(`the station passes ${scenario} as a client`, async (t) => {
    const options = ['client', '--command', COMMAND, '--scenario', scenario, '--timeout', '120000'];
    const { stderr } = await promisify(execFile)('mcp-conformance', options, { cwd: scratch(t) });
    assert.match(stderr, /Passed: ([1-9]\d*)\/\1, 0 failed/);
  });
