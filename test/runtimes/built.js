import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { scratch } from '../support/story.js';

/** Runs a script of the repository, whose last argument is the file that it writes, and gives that file's bytes. */
export async function built(t, ...args) {
  const file = join(scratch(t), 'built.wasm');
  await promisify(execFile)(process.execPath, [...args, file], { cwd: new URL('../..', import.meta.url) });
  return readFileSync(file);
}
