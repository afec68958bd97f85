import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from './story.js';
import { withVariables } from './variables.js';

/** Puts a shell script first on this process's PATH, as the program `name`, until the test ends. */
export function withProgram(t, name, script) {
  const folder = scratch(t);
  writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  withVariables(t, { PATH: `${folder}:${process.env.PATH}` });
}
