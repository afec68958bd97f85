// The commands that bind a home and run passes.
import type { PassReport } from '../../../reconciler/reconciler.js';
import { readinessOf } from '../../../reconciler/report/readiness.js';
import { plain } from '../../../schemas/text.js';
import type { FollowRequest } from '../../owner/follow.js';
import type { StationCommand } from '../command.js';
import { print, progress, printPlain } from '../output.js';
import { ask, defineAction, defineOnHome, type HomeOptions, type ActionOptions, showEvent, homeOf } from './options.js';
import { headline, reasonLines } from './status-view.js';

function printPass(options: HomeOptions, report: PassReport): void {
  for (const line of reasonLines(report, process.stderr)) process.stderr.write(`${line}\n`);
  // Refusals were printed in full above.
  const done = report.changes.filter(({ outcome }) => outcome === 'applied' || outcome === 'withdrawn');
  print(options, report, () => [...done.map(({ summary }) => plain(summary)), headline(report)]);
  process.exitCode = { ready: 0, refused: 1, waiting: 3 }[readinessOf(report)];
}

export function defineReconcileCommands(program: StationCommand): void {
  defineOnHome(program, 'follow <url>', 'bind this home to a config repo: a path, or an HTTP(S) or ssh address')
    .examples(
      'station follow ./config --name edge-1',
      'station follow https://git.example.com/ops/config.git --name edge-1 --token-file /etc/station/token',
    )
    .requiredOption('--name <name>', 'the name of this station; it reports to status/NAME')
    .option('--branch <branch>', 'the branch to follow', 'main')
    .option('--path <path>', 'the config root within the repo', '.')
    .option('--root <commit>', 'the first commit to trust (default: the head)')
    .option('--adopt', 'take the name over from a station that already reports under it')
    .option('--token-env <name>', 'the variable that holds the token (default: STATION_GIT_TOKEN)')
    .option('--token-file <path>', 'the file that holds the token')
    .option('--ssh-key <file>', "the private key for an ssh address (default: ssh's own)")
    .option('--known-hosts <file>', "the host keys to accept (default: ssh's own)")
    .option('--status-url <url>', 'report to this repo, so that the config repo is only read')
    .option('--status-token-env <name>', 'the variable that holds its token (default: STATION_STATUS_TOKEN)')
    .option('--status-token-file <path>', 'the file that holds its token')
    .option('--status-ssh-key <file>', 'its private key (default: that of --ssh-key)')
    .option(
      '--status-author <author>',
      "the author and committer of status commits, as 'Name <address>' (default: the station)",
    )
    .action(async (url: string, options: HomeOptions & Omit<FollowRequest, 'url'>) => {
      const [home, { follow }] = await Promise.all([homeOf(options), import('../../owner/follow.js')]);
      const following = await follow(home, { ...options, url }, { emit: showEvent, warn: progress });
      printPlain(options, { ...following, home: home.directory }, [
        `${following.name} follows ${following.branch} of ${following.url}`,
        `  root:   ${following.root}`,
        `  home:   ${home.directory}`,
        `  status: status/${following.name}${following.status_remote ? ` of ${following.status_remote.url}` : ''}, signed by ${following.key}`,
        'Next: station reconcile',
      ]);
    });

  defineOnHome(program, 'reconcile', 'fetch the head, verify what changed, switch, and report')
    .examples('station reconcile')
    .action(async (options: HomeOptions) => {
      printPass(options, await ask(options, 'reconcile', {}));
    });

  defineAction(program, 'accept <commit>', 'trust a held commit, then reconcile')
    .examples("station accept 3f2a9c1 --reason 'history rewritten to drop a large file'")
    .action(async (commit: string, options: ActionOptions) => {
      printPass(options, await ask(options, 'accept', { commit, why: options.reason ?? null }));
    });

  defineAction(program, 'retry [plugin]', 'judge rejected proposals again: those of one plugin, or all')
    .examples("station retry notes --reason 'the machine was overloaded'")
    .action(async (plugin: string | undefined, options: ActionOptions) => {
      printPass(options, await ask(options, 'retry', { plugin: plugin ?? null, why: options.reason ?? null }));
    });
}
