import { short } from '../../../schemas/digest.js';
import { type ProposeOptions, proposeWorkTree } from '../../repo/propose/work-tree.js';
import type { CommonOptions } from '../command.js';
import { printPlain } from '../output.js';

export async function run(plugin: string, options: ProposeOptions & CommonOptions): Promise<void> {
  const proposed = await proposeWorkTree(plugin, options);
  const { branch, commit, base, files, left_out, pull_request } = proposed;
  const indented = (paths: string[]): string[] => paths.map((path) => `  ${path}`);
  printPlain(options, proposed, [
    `Pushed ${branch}: ${short(commit)}, signed, on top of ${short(base)}.`,
    ...indented(files),
    ...(left_out.length > 0 ? ["Left out, because they are not this plugin's manifest, artifact or sources:"] : []),
    ...indented(left_out),
    pull_request ? `Opened ${pull_request}` : 'No pull request was opened: --forge does that.',
  ]);
}
