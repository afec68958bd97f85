import { short } from '../../../schemas/digest.js';
import { count } from '../../../schemas/text.js';
import { pin } from '../../repo/authoring/pin.js';
import type { CommonOptions } from '../command.js';
import { print, printProblems, table } from '../output.js';
import { grantAdvice } from './add.js';

export async function run(dir = '.', options: CommonOptions): Promise<void> {
  const { pins, bumps, problems } = await pin(dir);
  const changed = pins.filter((found) => found.changed);
  printProblems(problems);
  print(options, { pins, bumps, problems }, () => [
    ...table(changed.map(({ file, path, sha256 }) => [file, `pins ${path}`, short(sha256)])),
    ...bumps.flatMap((bump) => [`Packed ${bump.plugin.package} as ${bump.plugin.id}.`, ...grantAdvice(bump)]),
    `Changed ${changed.length} of ${count(pins.length, 'pin')}.`,
  ]);
  if (problems.length > 0) process.exitCode = 1;
}
