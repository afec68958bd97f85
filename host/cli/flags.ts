// V8's optimizing compilers would take as much processor time as a short command itself, and delay a daemon's calls during
// a large pass. So they get only much hotter code.
import v8 = require('node:v8');

v8.setFlagsFromString('--wasm-tiering-budget=50000000');
// Later versions of V8 do not know this flag, and would say so on standard error.
if (process.versions.node.startsWith('20.')) v8.setFlagsFromString('--interrupt-budget=1000000');
