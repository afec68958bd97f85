// Declares the commands that run in a config repo.
import { Option } from 'commander';
import { withCallFilter } from '../call-filter.js';
import { define, type StationCommand, lazy } from '../command.js';

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

const VERBOSE = 'if a server fails to start, print its whole log';

function workspaceOption(byDefault: string): Option {
  const text = `whether that environment's tools work in the caller's folder or in a copy (default: ${byDefault} for a new one)`;
  return new Option('--workspace <mode>', text).choices(['live', 'copy']);
}

function withCompareOptions(command: StationCommand): StationCommand {
  return command
    .option('--base <ref>', "what to compare with (default: the pull request's target, or the default branch)")
    .addOption(new Option('--format <format>', 'how to print it').choices(['text', 'markdown']).default('text'))
    .option('--post', 'also post it to the pull request, from CI');
}

export function defineConfigCommands(program: StationCommand): void {
  define(program, 'init <dir>', 'write a working config repo, with the standard verifiers pinned')
    .examples(
      'station init config',
      'station init config --forge gitlab --owner @acme/operators',
      'station init config --package https://example.com/stationmaster-0.2.0.tgz',
    )
    .option('--forge <kind>', 'write CODEOWNERS and a CI workflow for github, gitlab or gitea', 'github')
    .option('--owner <name>', 'the @user or @org/team that reviews grants and judges; may be repeated', repeated)
    .option('--package <address>', 'where CI installs Stationmaster from: a tarball, or a git address with a commit')
    .action(lazy(async () => (await import('./init.js')).run));

  define(
    program,
    'add <path> [args...]',
    'copy an artifact or an MCP server into the config repo, and write or update its manifest',
  )
    .examples(
      'station add notes.js --dir config --capability workspace-read --capability workspace-write',
      'station add build/notes.js --dir config --version 1.1.0',
      "station add npm:@modelcontextprotocol/server-filesystem@latest --capability workspace-write -- '${workspace}'",
      'station add npm:@notionhq/notion-mcp-server --secret NOTION_TOKEN --host api.notion.com',
      "station add ./mail-server --secret MAIL_KEY --host api.example.com --header 'X-Api-Key: ${secret:MAIL_KEY}'",
      'station add https://mcp.example.com/mcp --mcp',
      "station add https://mcp.example.com/mcp --mcp --secret API_KEY --header 'X-Api-Key: ${secret:API_KEY}'",
      'station add plugin:notion --host files.notion.com',
      "station add pypi:mcp-server-fetch --host '*' --host '*:80'",
    )
    .option('--dir <dir>', 'the config root', '.')
    .option('--id <id>', "the plugin's id (default: the name of the file, folder or package)")
    .option('--version <version>', "its version (default: the package's version, 1.0.0, or the next patch version)")
    .option(
      '--capability <name>',
      'request workspace-read, workspace-write, toolchain-use, service-call, elicitation or sampling; may be repeated',
      (names: string, earlier?: string[]) => [...(earlier ?? []), ...names.split(',')],
    )
    .option('--source <dir>', 'the folder that it is built from, which must lie in the repository')
    .option('--toolchain <service>', 'the toolchain that builds the source')
    .option('--entry <file>', 'the file that the build writes, from the source folder')
    .option('--environment <id>', 'put it into this environment, which is created if need be')
    .addOption(workspaceOption('as it is, or copy'))
    .option(
      '--mcp',
      'the file or address is an MCP server, as a folder, npm:NAME@VERSION or pypi:NAME@VERSION always is; its arguments follow --',
    )
    .option('--command <program>', 'what starts the server: a bin of the package, a path in it, or a system program')
    .option(
      '--env <name=value>',
      'a variable for the server, stored in its manifest, so never a secret; may be repeated',
      repeated,
    )
    .option(
      '--secret <name>',
      "give the server the station's variable of this name, also as '${secret:NAME}' in an argument; may be repeated",
      repeated,
    )
    .option(
      '--placeholder <name=text>',
      'what the server gets for that secret where it may not have the real one; may be repeated',
      repeated,
    )
    .option(
      '--host <host[:port]>',
      "let the server reach this host, '*.DOMAIN' or '*', by default at port 443; may be repeated",
      repeated,
    )
    .addOption(
      new Option(
        '--credentials <whose>',
        'whether all callers share these secrets and the OAuth account, or each has their own (default: shared secrets, own accounts)',
      ).choices(['shared', 'per-caller']),
    )
    .option(
      '--header <name:value>',
      "with '${secret:NAME}': send this to a remote server, or have the station add it to a local server's requests to its --host",
      repeated,
    )
    .option('--oauth', 'sign in to a remote server although it lists its tools without that')
    .option(
      '--scope <scope>',
      'an OAuth scope to ask for (default: those that the server names); may be repeated',
      repeated,
    )
    .option('--client-id <id>', "an OAuth client that you have registered with the server's issuer")
    .option('--client-secret <name>', "the variable that holds that client's secret")
    .option('--verbose', VERBOSE)
    .action(lazy(async () => (await import('./add.js')).run));

  define(program, 'import <file>', "add the servers of an MCP client's config: Claude, Cursor, VS Code or Codex")
    .examples('station import .cursor/mcp.json --dir config --environment coding --host notion=api.notion.com')
    .option('--dir <dir>', 'the config root', '.')
    .option('--environment <id>', 'put them into this environment, which is created if need be')
    .addOption(workspaceOption('as it is, or live'))
    .option('--host <server=host[:port]>', 'let that server reach this host; may be repeated', repeated)
    .option('--verbose', VERBOSE)
    .action(lazy(async () => (await import('./import.js')).run));

  define(
    program,
    'pin [dir]',
    "refresh the digests of artifacts and sources, and remote servers' words, and finish version bumps",
  )
    .examples('station pin config')
    .option('--network', 'let a server reach the hosts of its grant while it lists its tools')
    .option('--sign-in', 'give remote servers the secrets that their grants name, and sign in to those with OAuth')
    .option('--verbose', VERBOSE)
    .action(lazy(async () => (await import('./pin.js')).run));

  define(program, 'validate [dir]', 'check the files as they are on disk, digests included')
    .examples('station validate config')
    .action(lazy(async () => (await import('./validate.js')).run));

  withCompareOptions(define(program, 'plan [dir]', 'show what the working tree would change, authority first'))
    .examples('station plan --base origin/main', 'station plan config --station edge-1')
    .addOption(new Option('--station <name>', 'compare with what that station last reported').conflicts('base'))
    .action(lazy(async () => (await import('./review.js')).runPlan));

  withCompareOptions(
    define(program, 'verify [dir]', 'show the plan, then run the real gate on it in a disposable station'),
  )
    .examples('station verify --base origin/main')
    .action(lazy(async () => (await import('./review.js')).runVerify));

  define(program, 'propose <plugin>', "push one plugin's changes as a signed commit on a new branch")
    .examples("station propose notes -m 'Count the notes' --key ~/.ssh/id_ed25519 --forge github")
    .requiredOption('-m, --message <summary>', 'one line on what changes')
    .option('--body <text>', 'a longer description for the reviewer')
    .option('--dir <dir>', 'the config root', '.')
    .option('--key <file>', "the SSH key that signs it (default: git's user.signingkey)")
    .option('--branch <name>', "the config branch (default: origin's default branch, or main)")
    .option('--forge <kind>', 'open a pull request on github, gitlab or gitea, with STATION_FORGE_TOKEN')
    .action(lazy(async () => (await import('./propose.js')).run));

  const ofClone = ['station', 'at', 'verify', 'key'];
  const notInRecall = ['at', 'verify', 'key', 'invocation', 'export'];
  withCallFilter(
    define(program, 'audit [plugin]', 'show what ran on which station, with what authority, and who gave it'),
  )
    .examples(
      'station audit notes --station edge-1 --at 2026-03-01T14:30:00Z',
      'station audit --verify --key "ssh-ed25519 AAAA…"',
      'station audit --package mail-server@1.0.16',
      'station audit --export --caller user:ada@example.com --since 30d > calls.jsonl',
    )
    .option('--dir <dir>', 'a clone of the config repo (default: the current directory)')
    .option('--station <name>', 'only this station')
    .addOption(new Option('--at <time>', 'as of this ISO 8601 time, in UTC unless it has a zone').conflicts('verify'))
    .option('--verify', 'check the signatures, numbers and report hashes of the status branches')
    .addOption(
      new Option('--key <key>', 'verify that only this public key has signed; may be repeated')
        .argParser(repeated)
        .implies({ verify: true }),
    )
    .addOption(new Option('--invocation <id>', 'on a station: trace one call').conflicts([...ofClone, 'export']))
    .addOption(new Option('--export', 'on a station: write the record of each call as JSON Lines').conflicts(ofClone))
    .addOption(
      new Option('--digest <digest>', 'recall an artifact: where and when it served, and what it touched').conflicts([
        ...notInRecall,
        'package',
      ]),
    )
    .addOption(
      new Option('--package <name@version>', "likewise, for a package anywhere in a server's archive").conflicts(
        notInRecall,
      ),
    )
    .option('--home <dir>', "the station's home, for --invocation, --export and a recall")
    .action(lazy(async () => (await import('./audit.js')).run));

  define(program, 'fleet [url-or-dir]', "show every station's last report, or wait for a commit")
    .examples('station fleet', 'station fleet --wait HEAD --timeout 10m')
    .option('--station <name>', 'only this station; may be repeated', repeated)
    .option('--wait <commit>', 'wait until each has reported this commit or a descendant')
    .option('--timeout <time>', 'how long to wait', '5m')
    .action(lazy(async () => (await import('./fleet.js')).run));

  define(program, 'promote <id>', "copy a plugin's version from one stage to another")
    .examples('station promote notes --from staging --to production')
    .requiredOption('--from <stage>', 'the config root that has the version')
    .requiredOption('--to <stage>', 'the config root to edit')
    .option('--dir <dir>', 'the folder that holds the stages', '.')
    .action(lazy(async () => (await import('./promote.js')).run));
}
