import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { atEnd, scratch } from './story.js';

/** Puts a shell script first on this process's PATH, as the program `name`, until the test ends. */
export function withProgram(t, name, script) {
  const [folder, { PATH }] = [scratch(t), process.env];
  writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  process.env.PATH = `${folder}:${PATH}`;
  atEnd(t, () => (process.env.PATH = PATH));
}
