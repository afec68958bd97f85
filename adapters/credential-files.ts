// Callers' credentials, as one private file each. Only the owner of the home uses them, so they are read once.
import { fsyncSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CredentialPorts, StoredCredential } from '../station/ports/credentials.js';
import { orUndefined, parseJson } from './fallible.js';
import { withFile } from './files.js';

/** A file that a crash left half written, or that is damaged, is removed. Its holder signs in again. */
function readAll(folder: string): Map<string, StoredCredential> {
  const found = new Map<string, StoredCredential>();
  for (const name of orUndefined(() => readdirSync(folder)) ?? []) {
    const credential = name.endsWith('.json') && parseJson(readFileSync(join(folder, name), 'utf8'));
    if (credential) found.set(name.slice(0, -'.json'.length), credential as unknown as StoredCredential);
    else rmSync(join(folder, name));
  }
  return found;
}

/** `withRoom` makes a write again if the disk was full, with room that it has kept for that. */
export function credentialFiles(folder: string, withRoom: (write: () => void) => void): CredentialPorts['files'] {
  let known: Map<string, StoredCredential> | undefined;
  const all = (): Map<string, StoredCredential> => (known ??= readAll(folder));
  const fileOf = (id: string): string => join(folder, `${id}.json`);
  return {
    all,
    get: (id) => all().get(id),
    set(id, credential) {
      // Memory comes first: if the disk is full, the refresh token on it has been used up all the same.
      all().set(id, credential);
      withRoom(() => {
        mkdirSync(folder, { recursive: true, mode: 0o700 });
        writeFileSync(`${fileOf(id)}.new`, JSON.stringify(credential), { mode: 0o600, flush: true });
        renameSync(`${fileOf(id)}.new`, fileOf(id));
        withFile(folder, 'r', fsyncSync);
      });
    },
    remove(id) {
      if (!all().delete(id)) return;
      rmSync(fileOf(id), { force: true });
      withFile(folder, 'r', fsyncSync);
    },
  };
}
