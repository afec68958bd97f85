// QuickJS, as `scripts/meter-engine.js` has metered it.
import { readFileSync } from 'node:fs';
import type { MeteredModule } from '../meter/rewrite.js';

export const METERED_ENGINE = {
  code: new URL('quickjs.wasm', import.meta.url),
  initialBytes: new URL('quickjs.json', import.meta.url),
};

/** Each thread does this for itself, and so need not wait for a busy main thread. V8 shares the compiled code between them. */
export function compileEngine(): MeteredModule {
  const initialBytes = Number(readFileSync(METERED_ENGINE.initialBytes, 'utf8'));
  return { module: new WebAssembly.Module(readFileSync(METERED_ENGINE.code)), initialBytes };
}
