// QuickJS, as `scripts/meter-engine.js` has metered it.
import { readFileSync } from 'node:fs';
import type { MeteredModule } from '../meter/rewrite.js';

export const METERED_ENGINE = {
  code: new URL('quickjs.wasm', import.meta.url),
  initialBytes: new URL('quickjs.json', import.meta.url),
};

export async function compileEngine(): Promise<MeteredModule> {
  const initialBytes = Number(readFileSync(METERED_ENGINE.initialBytes, 'utf8'));
  return { module: await WebAssembly.compile(readFileSync(METERED_ENGINE.code)), initialBytes };
}
