import { short } from '../../../schemas/digest.js';
import { count, plain } from '../../../schemas/text.js';
import { pin } from '../../repo/authoring/pin.js';
import { paint, print, printProblems, table } from '../output.js';
import { promptSignIn } from '../prompt.js';
import { grantAdvice, logPrinter, type VerboseOptions } from './add.js';

export async function run(dir = '.', options: VerboseOptions & { network?: boolean; signIn?: boolean }): Promise<void> {
  const result = await pin(dir, {
    network: options.network ?? false,
    onLog: logPrinter(options),
    prompt: options.signIn ? promptSignIn : undefined,
  });
  const { pins, bumps, completed, repinned, warnings, problems } = result;
  const changed = pins.filter((found) => found.changed);
  printProblems(problems);
  print(options, result, () => [
    ...table(changed.map(({ file, path, sha256 }) => [file, `pins ${path}`, short(sha256)])),
    ...bumps.flatMap((bump) => [`Packed ${bump.plugin.package} as ${bump.plugin.id}.`, ...grantAdvice(bump)]),
    ...completed.flatMap((one) => [
      `Pinned all that ${one.plugin.id} says of itself, beyond its tools' descriptions.`,
      ...grantAdvice(one),
    ]),
    ...repinned.flatMap((one) => [
      plain(
        `Pinned what ${one.plugin.id} now says of itself, as ${one.plugin.version}: review ${one.written.join(', ')}.`,
      ),
      ...grantAdvice(one),
    ]),
    ...warnings.map(({ file, message, hint }) =>
      paint('yellow', plain(`${file} keeps the pins that it has: ${message}; ${hint}`)),
    ),
    `Changed ${changed.length + repinned.length} of ${count(pins.length + repinned.length, 'pin')}.`,
  ]);
  if (problems.length > 0) process.exitCode = 1;
}
