import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { NAMESPACE } from '../../../adapters/git/ssh-signature.js';
import type { BuilderService } from '../../../schemas/documents.js';
import { messageOf, StationError } from '../../../schemas/errors.js';
import { plain } from '../../../schemas/text.js';

export type Author = NonNullable<BuilderService['author']>;

type Unsigned = { tree: string; parent: string; author: Author; message: string };

/** Signs with ssh-keygen, which supports every key type, passphrases and agents. */
async function sign(file: string, payload: Buffer): Promise<string> {
  const signing = promisify(execFile)('ssh-keygen', ['-q', '-Y', 'sign', '-n', NAMESPACE, '-f', file]);
  // A write error is ignored, because ssh-keygen's exit status gives the reason.
  signing.child.stdin?.on('error', () => {}).end(payload);
  const { stdout } = await signing.catch((error: Error & { stderr?: string }) => {
    const why = error.stderr?.trim() || messageOf(error);
    throw new StationError('proposal_unsigned', plain(`cannot sign with ${file}: ${why}`));
  });
  return stdout.trimEnd();
}

export async function signedCommit({ tree, parent, author, message }: Unsigned, key: string): Promise<Buffer> {
  const [name, email] = [author.name, author.email].map((part) => plain(part).replace(/[<>]/g, ''));
  const who = `${name} <${email}> ${Math.floor(Date.now() / 1000)} +0000`;
  const header = `tree ${tree}\nparent ${parent}\nauthor ${who}\ncommitter ${who}\n`;
  const payload = Buffer.from(`${header}\n${message}`);
  const signature = await sign(key, payload);
  return Buffer.from(`${header}gpgsig ${signature.replaceAll('\n', '\n ')}\n\n${message}`);
}
