// `station`, from the bundle and the bytecode that `prepare.js` made. Node 20 has no compile cache of its own.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Script } from 'node:vm';

const filename = join(process.env.STATION_TEST_CACHE, 'cli.js');
const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData: readFileSync(`${filename}.cache`) });
script.runInThisContext()(createRequire(import.meta.url));
