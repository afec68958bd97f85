// Who signed a commit. The check runs on the object's own bytes, which need not be UTF-8.
import { LIMITS } from '../../schemas/limits.js';
import { checkOpenPgp, openPgpKeyProblem } from './openpgp-verify.js';
import { checkSsh, readSshKey } from './ssh-verify.js';

/** `reason` completes a sentence that starts "commit 3f2a9c1". */
export type Signed = { key: string } | { reason: string };

/** The signature header, up to the first unindented line. A group repeated per line would overflow the stack. */
const HEADER = /(?<=^|\n)gpgsig.*?\n(?! )/gs;
const NAME = 'gpgsig ';

const isOpenPgp = (key: string): boolean => key.trimStart().startsWith('-----BEGIN PGP');

/** Which of `keys`, each an OpenSSH public key line or an armoured OpenPGP key, signed the commit. */
export async function checkSignature(rawCommit: Buffer, keys: string[]): Promise<Signed> {
  const blank = rawCommit.indexOf('\n\n');
  const headers = rawCommit.toString('latin1', 0, blank < 0 ? rawCommit.length : blank + 1);
  const [found, second] = headers.matchAll(HEADER);
  if (second) return { reason: 'has more than one signature' };
  if (!found?.[0].startsWith(NAME)) return { reason: 'is not signed' };
  if (found[0].length > LIMITS.signature_bytes)
    return { reason: `has a signature of more than ${LIMITS.signature_bytes} bytes` };
  // A signature does not cover its own position. Moved up, it would hide the parent lines from git and still match.
  if (!headers.slice(0, found.index).includes('\ncommitter ')) return { reason: 'has its signature out of place' };

  const armour = found[0].slice(NAME.length).replaceAll('\n ', '\n');
  const end = found.index + found[0].length;
  const payload = Buffer.concat([rawCommit.subarray(0, found.index), rawCommit.subarray(end)]);
  try {
    if (armour.startsWith('-----BEGIN SSH SIGNATURE-----')) return checkSsh(armour, payload, keys);
    if (armour.startsWith('-----BEGIN PGP SIGNATURE-----'))
      return await checkOpenPgp(armour, payload, keys.filter(isOpenPgp));
    return { reason: 'has a signature that is neither SSH nor OpenPGP' };
  } catch {
    return { reason: 'has a malformed signature' };
  }
}

/** Why the key cannot verify any commit, if so. The text completes a sentence that starts "the key". */
export async function keyProblem(key: string): Promise<string | undefined> {
  if (isOpenPgp(key)) return openPgpKeyProblem(key);
  const parsed = readSshKey(key);
  return typeof parsed === 'string' ? parsed : undefined;
}
