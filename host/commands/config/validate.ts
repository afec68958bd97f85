import type { Config } from '../../../reconciler/load/config.js';
import { count } from '../../../schemas/text.js';
import { validate } from '../../repo/authoring/validate.js';
import type { CommonOptions } from '../command.js';
import { paint, print, printProblems } from '../output.js';

function contents({ plugins, grants, contracts, verifiers, suites, environments, services }: Config): string {
  const always = { plugin: plugins, grant: grants, contract: contracts, verifier: verifiers, suite: suites };
  const ifAny = Object.entries({ environment: environments, service: services }).filter(([, { size }]) => size > 0);
  return [...Object.entries(always), ...ifAny].map(([noun, { size }]) => count(size, noun)).join(', ');
}

export async function run(dir = '.', options: CommonOptions): Promise<void> {
  const { config, problems } = await validate(dir);
  const valid = problems.length === 0;
  printProblems(problems);
  print(options, { valid, problems }, () => [
    config && valid
      ? `${paint('green', 'Valid')}: ${contents(config)}.`
      : `${paint('red', 'Invalid')}: ${count(problems.length, 'problem')}.`,
  ]);
  // Always 1, never 3: a station would wait for a missing artifact, but on disk it is simply an error.
  if (!valid) process.exitCode = 1;
}
