// Writes docs/errors.md from the error codes. A test fails when the two part.
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { ERRORS } from '../dist/schemas/errors.js';

const EXIT = { no: 1, usage: 2, wait: 3 };
const cell = (text) => text.replaceAll('|', '\\|');

export const ERROR_PAGE = `# Errors

Every error has a stable code. Its class says what happens next, and gives the exit code: **1**, the answer is no
until someone changes something; **2**, the command was typed wrong; **3**, there is no answer yet, so try again.
With both, 1 wins over 3. A call that started and then failed always exits with 1.

With \`--json\`, a command that fails prints \`{ "error": { "code", "message", "hint", "file", "line", "column" } }\`.
\`node scripts/error-page.js\` writes this page from \`schemas/errors/\`.

| Code | Exit | Meaning | What to do |
|---|---|---|---|
${Object.entries(ERRORS)
  .sort(([a], [b]) => (a < b ? -1 : 1))
  .map(([code, [next, meaning, hint]]) => `| \`${code}\` | ${EXIT[next]} | ${cell(meaning)} | ${cell(hint)} |`)
  .join('\n')}
`;

if (process.argv[1] === fileURLToPath(import.meta.url))
  writeFileSync(new URL('../docs/errors.md', import.meta.url), ERROR_PAGE);
