import { count, plain } from '../../../schemas/text.js';
import { init, PLACEHOLDER_OWNER, type InitOptions } from '../../repo/authoring/init.js';
import { forgeKind } from '../../repo/forge/address.js';
import type { CommonOptions } from '../command.js';
import { paint, print, shellQuote } from '../output.js';

function stepsBeforeReview({ forge, owner, package: address }: InitOptions): string[] {
  return [
    ...(owner ? [] : [`  name your operators in CODEOWNERS, in place of ${PLACEHOLDER_OWNER}`]),
    ...(address ? [] : ['  set STATION_PACKAGE in the workflow to where CI can install Stationmaster from']),
    ...(forgeKind(forge) === 'gitlab' ? ['  set the variable STATION_FORGE_TOKEN, masked but not protected'] : []),
  ];
}

export async function run(dir: string, options: InitOptions & CommonOptions): Promise<void> {
  const scaffold = await init(dir, options);
  const { written, kept, to_merge, repository_created } = scaffold;
  const steps = stepsBeforeReview(options);
  print(options, { dir, ...scaffold }, () => [
    `Wrote ${count(written.length, 'file')} to ${plain(dir)}${repository_created ? ', a new git repository' : ''}:`,
    ...written.map((path) => `  ${path}`),
    ...kept.map((path) => `Kept your ${path}.`),
    ...(kept.includes('.gitattributes')
      ? ['Pins are over exact bytes, so add to it: artifacts/** -text, sources/** -text, verifiers/** -text']
      : []),
    ...to_merge.flatMap(({ path, text }) => [
      '',
      `Make sure that ${path} has this:`,
      text.trimEnd().replace(/^/gm, '  '),
    ]),
    ...(steps.length > 0 ? ['', paint('bold', 'Before the first pull request:'), ...steps] : []),
    '',
    paint('bold', 'Next:'),
    `  cd ${plain(shellQuote(dir))}`,
    '  station add PATH/TO/PLUGIN.js     # then review the grant that it writes',
    '  git add --all . && git commit -m "Add the first plugin"',
    `  station follow ${repository_created ? '.' : 'REPOSITORY --path FOLDER'} --name NAME`,
    '  station reconcile',
  ]);
}
