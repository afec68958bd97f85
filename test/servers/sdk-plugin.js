import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { archiveOf, pinsOf } from './runtime-server.js';

/** Adds `sdk-server.js` as the plugin `test`, which may ask the client. */
export async function sdkPlugin(repo, ...args) {
  const entryPoints = [join(import.meta.dirname, 'sdk-server.js')];
  const code = archiveOf((folder) => {
    buildSync({ entryPoints, bundle: true, platform: 'node', format: 'esm', outfile: join(folder, 'server.mjs') });
    return ['server.mjs'];
  });
  const run = { command: 'node', args: ['${artifact}/server.mjs', ...args], env: {} };
  const capabilities = ['elicitation', 'sampling'];
  const pins = await pinsOf('test', code, run, capabilities);
  return repo
    .manifest('test', '1', { runtime: 'mcp-stdio', code, run, capabilities, ...pins })
    .grant('test', { capabilities });
}
