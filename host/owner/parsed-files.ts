// Keeps the config's parsed files in the home's cache, so that a command need not parse them all again.
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { KeptFile, ParseCache } from '../../reconciler/load/load.js';
import { sha256 } from '../../schemas/digest.js';
import type { Home } from '../home/home.js';

/** Every install or build rewrites this file. Its ctime invalidates the cache, as a new build may parse differently. */
const BUILD = new URL('../../schemas/generated/validators.js', import.meta.url);

/** It is only a cache, so one that is missing, damaged or cannot be written costs time and nothing else. */
export function parsedFilesIn(home: Home, root: string): ParseCache {
  const path = join(home.cache, 'parsed.json');
  const checksumOf = (json: Buffer | string): string => sha256(`${statSync(BUILD).ctimeMs} ${root} ${sha256(json)}`);
  return {
    read() {
      try {
        const bytes = readFileSync(path);
        const [checksum, json] = [bytes.subarray(0, bytes.indexOf('\n')), bytes.subarray(bytes.indexOf('\n') + 1)];
        return String(checksum) === checksumOf(json) ? (JSON.parse(String(json)) as KeptFile[]) : [];
      } catch {
        return [];
      }
    },
    write(files) {
      const text = JSON.stringify(files);
      try {
        mkdirSync(home.cache, { recursive: true });
        writeFileSync(`${path}.new`, `${checksumOf(text)}\n${text}`);
        renameSync(`${path}.new`, path);
      } catch {}
    },
  };
}
