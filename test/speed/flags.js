// Most processes of the tests end before optimized code has repaid its compilation, so only the hottest code gets any.
import { setFlagsFromString } from 'node:v8';

setFlagsFromString('--wasm-tiering-budget=2000000000');
// Later versions of V8 do not know this flag, and would say so on standard error.
if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=4000000');
