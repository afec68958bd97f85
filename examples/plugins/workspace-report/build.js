// Builds the component into the file named by the first argument. The same source gives the same bytes.
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { componentEmbed, componentNew } from '@bytecodealliance/jco-transpile/wasm-tools';
import asc from 'assemblyscript/asc';

const here = new URL('.', import.meta.url);
const witSource = readFileSync(new URL('../../../schemas/wit/plugin.wit', here), 'utf8');

let binary;
// The stub runtime never frees, and an abort is a trap: the module then needs no imports but the world's.
const flags = ['--runtime', 'stub', '--use', 'abort=', '--optimizeLevel', '3', '--shrinkLevel', '1'];
const { error } = await asc.main(['plugin.ts', '--baseDir', fileURLToPath(here), '--outFile', 'core.wasm', ...flags], {
  stderr: process.stderr,
  writeFile: (_name, contents) => void (binary = contents),
});
if (error) throw error;

writeFileSync(process.argv[2], await componentNew(await componentEmbed({ binary, witSource })));
