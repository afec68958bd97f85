import { readFile } from 'node:fs/promises';
import type { SecretSource } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';

/** Read at each use, so that rotating one needs no restart. The white space that editors leave around it is dropped. */
export async function readSecret({ file, env }: SecretSource): Promise<string> {
  const text = file === undefined ? process.env[env ?? ''] : await readFile(file, 'utf8').catch(() => undefined);
  const secret = text?.trim();
  if (secret) return secret;
  throw new StationError(
    'secret_missing',
    file === undefined ? `the variable ${env} is not set` : `the secret file ${file} is missing, unreadable or empty`,
  );
}
