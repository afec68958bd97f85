import { short } from '../../../schemas/digest.js';
import { count, plain } from '../../../schemas/text.js';
import { pin } from '../../repo/authoring/pin.js';
import { paint, print, printProblems, table } from '../output.js';
import { grantAdvice, logPrinter, type VerboseOptions } from './add.js';

export async function run(dir = '.', options: VerboseOptions & { network?: boolean }): Promise<void> {
  const result = await pin(dir, { network: options.network ?? false, onLog: logPrinter(options) });
  const { pins, bumps, completed, warnings, problems } = result;
  const changed = pins.filter((found) => found.changed);
  printProblems(problems);
  print(options, result, () => [
    ...table(changed.map(({ file, path, sha256 }) => [file, `pins ${path}`, short(sha256)])),
    ...bumps.flatMap((bump) => [`Packed ${bump.plugin.package} as ${bump.plugin.id}.`, ...grantAdvice(bump)]),
    ...completed.flatMap((one) => [
      `Pinned all that ${one.plugin.id} says of itself, beyond its tools' descriptions.`,
      ...grantAdvice(one),
    ]),
    ...warnings.map(({ file, message, hint }) =>
      paint('yellow', plain(`${file} still pins only its tools' descriptions: ${message}; ${hint}`)),
    ),
    `Changed ${changed.length} of ${count(pins.length, 'pin')}.`,
  ]);
  if (problems.length > 0) process.exitCode = 1;
}
