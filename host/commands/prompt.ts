// What a command asks of the person at the terminal.
import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import type { SignInPrompt } from '../../adapters/oauth/loopback.js';
import { StationError } from '../../schemas/errors.js';
import { plain } from '../../schemas/text.js';

export const promptSignIn: SignInPrompt = (url, paste, over) => {
  process.stderr.write(
    `Open this address in a browser, and sign in:\n\n  ${plain(url)}\n\nIf the browser is on another machine, it ends at a page that does not load. Paste that page's address here.\n`,
  );
  createInterface({ input: process.stdin, terminal: false, signal: over }).on('line', paste);
};

/** Reads one line for each name. A terminal does not show what is typed. */
export async function promptSecrets(names: string[]): Promise<{ name: string; value: string }[]> {
  const terminal = process.stdin.isTTY;
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const reader = createInterface({ input: process.stdin, output, terminal });
  const lines = reader[Symbol.asyncIterator]();
  const values = [];
  try {
    for (const name of names) {
      if (terminal) process.stderr.write(`${name}: `);
      const line = await lines.next();
      if (terminal) process.stderr.write('\n');
      if (line.done)
        throw new StationError('sign_in_failed', `no value was given for ${name}`, {
          hint: `give ${names.join(', then ')} on standard input, one a line`,
        });
      values.push({ name, value: line.value });
    }
    return values;
  } finally {
    reader.close();
  }
}
