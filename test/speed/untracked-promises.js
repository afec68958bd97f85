// Node 20's test runner follows every promise, which takes a seventh of the time of a test that runs a station. It does so
// to nest the tests of a `describe`, and to blame a test for an uncaught error. Here such an error ends the whole file.
import asyncHooks from 'node:async_hooks';
import { readFileSync } from 'node:fs';

const nests = /\b(describe|suite)\b.* from 'node:test'/.test(readFileSync(process.argv[1], 'utf8'));

if (!nests && process.versions.node.startsWith('20.')) {
  asyncHooks.createHook = () => ({ enable() {}, disable() {} });
  for (const event of ['uncaughtException', 'unhandledRejection'])
    process.on(event, (error) => {
      console.error(error);
      process.exit(1);
    });
}
