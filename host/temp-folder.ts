import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onDisk } from '../adapters/git/directory.js';

export async function withTempFolder<Result>(
  purpose: string,
  work: (folder: string) => Promise<Result>,
): Promise<Result> {
  const folder = onDisk(() => mkdtempSync(join(tmpdir(), `station-${purpose}-`)));
  return work(folder).finally(() => rm(folder, { recursive: true, force: true }));
}
