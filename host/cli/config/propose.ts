import type { Command } from 'commander';
import { short } from '../../../schemas/digest.js';
import { plain } from '../../../schemas/text.js';
import type { Proposed, ProposeOptions } from '../../repo/propose/work-tree.js';
import { define, type CommonOptions } from '../command.js';
import { print } from '../output.js';

function lines({ branch, commit, base, files, left_out, pull_request }: Proposed): string[] {
  const indented = (paths: string[]): string[] => paths.map((path) => `  ${path}`);
  return [
    `Pushed ${branch}: ${short(commit)}, signed, on top of ${short(base)}.`,
    ...indented(files),
    ...(left_out.length > 0 ? ["Left out, as no part of this plugin's manifest, artifact or sources:"] : []),
    ...indented(left_out),
    pull_request ? `Opened ${pull_request}` : 'No pull request was opened: --forge does that.',
  ].map(plain);
}

export function defineProposeCommand(program: Command): void {
  define(
    program,
    'propose <plugin>',
    "push one plugin's changes as a signed commit on a new branch",
    "station propose notes -m 'Count the notes' --key ~/.ssh/id_ed25519 --forge github",
  )
    .requiredOption('-m, --message <summary>', 'one line on what changes')
    .option('--body <text>', 'more for the reviewer')
    .option('--dir <dir>', 'the config root', '.')
    .option('--key <file>', "the SSH key that signs it (default: git's user.signingkey)")
    .option('--branch <name>', "the config branch (default: origin's default branch, or main)")
    .option('--forge <kind>', 'open a pull request on github, gitlab or gitea, with STATION_FORGE_TOKEN')
    .action(async (plugin: string, options: ProposeOptions & CommonOptions) => {
      const proposed = await (await import('../../repo/propose/work-tree.js')).proposeWorkTree(plugin, options);
      print(options, proposed, () => lines(proposed));
    });
}
