// From a component's bytes to metered core modules and the JavaScript that joins them, all in memory.
import type { Component } from '../jobs.js';
import { compileMetered } from '../meter/rewrite.js';
import { glueBody } from './glue.js';
import { checkWorld, invalid, reasonOf } from './world.js';

const MAGIC = '0061736d';
const CORE_MODULE_HEADER = `${MAGIC}01000000`;

export async function compileComponent(bytes: Uint8Array): Promise<Component> {
  const header = Buffer.from(bytes.subarray(0, 8)).toString('hex');
  if (!header.startsWith(MAGIC)) throw invalid('the artifact is not WebAssembly');
  if (header === CORE_MODULE_HEADER)
    throw invalid('the artifact is a core Wasm module, not a component: wrap it with jco embed and jco new');
  await checkWorld(bytes);
  const { transpileBytes } = await import('#jco');
  const { files, syncFastPathBlocker } = await transpileBytes(bytes, {
    name: 'plugin',
    instantiation: 'sync',
    perfSyncFastPath: true,
    emitTypescriptDeclarations: false,
  }).catch((error: unknown) => {
    throw invalid(`the component cannot be compiled: ${reasonOf(error)}`);
  });
  // Without its synchronous fast path jco schedules tasks, which could outlive their call and run in the next one.
  if (syncFastPathBlocker)
    throw invalid(`the component must be synchronous and not composed, but ${syncFastPathBlocker}`);
  const { 'plugin.js': glue, ...cores } = files;
  return {
    glue: glueBody(new TextDecoder().decode(glue)),
    modules: new Map(Object.entries(cores).map(([name, core]) => [name, compileMetered(core)])),
  };
}
