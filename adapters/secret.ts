// Reads secrets. Each is read on every use, so that rotating one needs no restart.
import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { SecretSource } from '../schemas/documents.js';
import { type Code, StationError } from '../schemas/errors.js';
import { LIMITS } from '../schemas/limits.js';

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'does not exist',
  EACCES: "cannot be read by the station's user",
  EISDIR: 'is a folder',
};

async function readSecretFile(file: string, code: Code): Promise<string> {
  const fail = (why: string): never => {
    throw new StationError(code, `the secret file ${file} ${why}`);
  };
  const bytes = await buffer(createReadStream(file, { end: LIMITS.secret_file_bytes })).catch(
    (error: NodeJS.ErrnoException) => fail(READ_FAULTS[error.code ?? ''] ?? `cannot be read: ${error.code}`),
  );
  if (bytes.length > LIMITS.secret_file_bytes) fail(`is larger than ${LIMITS.secret_file_bytes} bytes`);
  if (!isUtf8(bytes) || bytes.includes(0)) fail('is not UTF-8 text; it may have been saved as UTF-16');
  return bytes.toString().trim() || fail('is empty');
}

/**
 * The secret in `file` if one is named, otherwise in the variable `env`, which may be unset. The white space that editors
 * leave around it is dropped. `code` is that of any error.
 */
export async function readOptionalSecret({ file, env }: SecretSource, code: Code): Promise<string | undefined> {
  return file === undefined ? process.env[env ?? '']?.trim() || undefined : readSecretFile(file, code);
}

export async function readSecret(source: SecretSource, code: Code = 'secret_missing'): Promise<string> {
  const secret = await readOptionalSecret(source, code);
  if (secret === undefined) throw new StationError(code, `the variable ${source.env} is not set`);
  return secret;
}
