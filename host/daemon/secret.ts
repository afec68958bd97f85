import { readFile } from 'node:fs/promises';
import { messageOf, StationError } from '../../schemas/errors.js';

/** Where a secret is kept: in the file if one is named, otherwise in the variable. Never on a command line. */
export interface Secret {
  file: string | undefined;
  variable: string;
}

/** Read at each use, so that rotating it needs no restart. Undefined if none is set. */
export async function readSecret({ file, variable }: Secret): Promise<string | undefined> {
  if (file === undefined) return process.env[variable]?.trim() || undefined;
  const text = await readFile(file, 'utf8').catch((error: unknown) => {
    throw new StationError('secret_unusable', `cannot read a secret: ${messageOf(error)}`);
  });
  if (!text.trim()) throw new StationError('secret_unusable', `${file} is empty`);
  return text.trim();
}
