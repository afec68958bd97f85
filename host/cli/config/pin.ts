import { short } from '../../../schemas/digest.js';
import { count } from '../../../schemas/text.js';
import { pin } from '../../authoring/pin.js';
import type { CommonOptions } from '../command.js';
import { print, printProblems, table } from '../output.js';

export async function run(dir: string, options: CommonOptions): Promise<void> {
  const { pins, problems } = await pin(dir);
  const changed = pins.filter((found) => found.changed);
  printProblems(problems);
  print(options, { pins, problems }, () => [
    ...table(changed.map(({ file, path, sha256 }) => [file, `pins ${path}`, short(sha256)])),
    `Changed ${changed.length} of ${count(pins.length, 'pin')}.`,
  ]);
  if (problems.length > 0) process.exitCode = 1;
}
