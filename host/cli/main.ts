#!/usr/bin/env node
// The `station` program. `#cli` is `program.ts` as a few bundled files, which Node loads in a fraction of the time.
await import('#cli');

export {};
