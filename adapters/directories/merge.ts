// Merges two edits of one file with git's own program, so that a conflict here is what a developer knows as one.
import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { StationError } from '../../schemas/errors.js';

/** Undefined if the edits conflict, or the file is not text. */
export async function merge(base: Uint8Array, ours: Uint8Array, theirs: Uint8Array): Promise<Uint8Array | undefined> {
  if (Buffer.compare(base, theirs) === 0 || Buffer.compare(ours, theirs) === 0) return ours;
  if (Buffer.compare(base, ours) === 0) return theirs;
  const cwd = await mkdtemp(join(tmpdir(), 'station-merge-'));
  try {
    for (const [name, bytes] of Object.entries({ base, ours, theirs })) await writeFile(join(cwd, name), bytes);
    const env = { PATH: process.env['PATH'], GIT_CONFIG_NOSYSTEM: '1', GIT_CEILING_DIRECTORIES: tmpdir() };
    await promisify(execFile)('git', ['merge-file', '--quiet', 'ours', 'base', 'theirs'], { cwd, env });
    return await readFile(join(cwd, 'ours'));
  } catch (error) {
    const { code } = error as { code?: unknown };
    if (typeof code === 'number') return undefined;
    if (code !== 'ENOENT') throw error;
    throw new StationError('apply_refused', 'a file was edited on both sides, and git is needed to merge it', {
      hint: 'install git',
    });
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}
