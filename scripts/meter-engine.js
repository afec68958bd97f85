// Meters QuickJS once, so that no process has to before it can run a JavaScript plugin.
import { readFileSync, writeFileSync } from 'node:fs';
import { METERED_ENGINE } from '../dist/adapters/runtimes/javascript/metered-engine.js';
import { meterModule } from '../dist/adapters/runtimes/meter/rewrite.js';

const engine = readFileSync(new URL(import.meta.resolve('@jitl/quickjs-wasmfile-release-sync/wasm')));
const { bytes, initialBytes } = meterModule(engine);
writeFileSync(METERED_ENGINE.code, bytes);
writeFileSync(METERED_ENGINE.initialBytes, JSON.stringify(initialBytes));
