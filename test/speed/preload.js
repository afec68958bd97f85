// `test/run.js` loads this into every Node process outside the sandbox. It only saves time: the tests pass without it.
import './flags.js';

const [, program = ''] = process.argv;
// The tests of the runtimes themselves get the pool of threads as it is.
const isTest = program.endsWith('.test.js') && !program.includes('test/runtimes/');

if (isTest) await import('./warm-threads.js');
if (isTest) await import('./untracked-promises.js');
