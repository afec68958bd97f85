import type { Command } from 'commander';
import type { AddOptions } from '../../repo/authoring/add.js';
import type { InitOptions } from '../../repo/authoring/init.js';
import { define, type CommonOptions } from '../command.js';

/** Each loads its work only when it runs, so that other commands do not pay for it. */
export function defineConfigCommands(program: Command): void {
  define(
    program,
    'init <dir>',
    'write a working config repo, with the standard verifiers pinned',
    'station init config',
    'station init config --forge gitlab --owner @acme/operators',
  )
    .option('--forge <kind>', 'write CODEOWNERS and a CI workflow for github, gitlab or gitea', 'github')
    .option(
      '--owner <name>',
      'the @user or @org/team that reviews grants and judges; may be repeated',
      (name: string, earlier: string[] | undefined) => [...(earlier ?? []), name],
    )
    .action(async (dir: string, options: InitOptions & CommonOptions) => (await import('./init.js')).run(dir, options));

  define(
    program,
    'add <path> [args...]',
    'copy an artifact or an MCP server into the config repo, and write or update its manifest',
    'station add notes.js --dir config --capability workspace-read --capability workspace-write',
    'station add build/notes.js --dir config --version 1.1.0',
    "station add npm:@modelcontextprotocol/server-filesystem@latest --environment coding -- '${workspace}'",
  )
    .option('--dir <dir>', 'the config root', '.')
    .option('--id <id>', "the plugin's id (default: the name of the file, folder or package)")
    .option('--version <version>', 'its version (default: the npm version, 1.0.0, or the next patch version)')
    .option(
      '--capability <name>',
      'request workspace-read, workspace-write, toolchain-use or service-call; may be repeated',
      (names: string, earlier: string[] | undefined) => [...(earlier ?? []), ...names.split(',')],
    )
    .option('--source <dir>', 'the folder in the repository that it is built from')
    .option('--toolchain <service>', 'the toolchain that builds the source')
    .option('--entry <file>', 'the file that the build writes, from the source folder')
    .option('--environment <id>', 'put it into this environment, which is created if need be')
    .option('--mcp', 'the file is an MCP server, as a folder or npm:NAME@VERSION always is; its arguments follow --')
    .option('--command <program>', 'what starts the server: a bin of the package, a path in it, or a system program')
    .option(
      '--env <name=value>',
      'a variable for the server, written to its manifest, so no secret; may be repeated',
      (pair: string, earlier: string[] | undefined) => [...(earlier ?? []), pair],
    )
    .action(async (path: string, args: string[], options: AddOptions & CommonOptions) =>
      (await import('./add.js')).run(path, { ...options, args }),
    );

  define(
    program,
    'pin [dir]',
    'refresh the digests of artifacts and sources, and finish the version bumps of npm packages',
    'station pin config',
  ).action(async (dir: string | undefined, options: CommonOptions) =>
    (await import('./pin.js')).run(dir ?? '.', options),
  );

  define(
    program,
    'validate [dir]',
    'check the files as they are on disk, digests included',
    'station validate config',
  ).action(async (dir: string | undefined, options: CommonOptions) =>
    (await import('./validate.js')).run(dir ?? '.', options),
  );
}
