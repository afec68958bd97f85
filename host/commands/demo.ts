import { Argument } from 'commander';
import { define, type CommonOptions, type StationCommand } from './command.js';
import { printPlain } from './output.js';

export function defineDemoCommand(program: StationCommand): void {
  define(program, 'demo', 'run a guided demo on a local repo and station, and leave them to explore')
    .examples('station demo --dir ./demo', 'station demo replay', 'station demo builder')
    .addArgument(
      new Argument(
        '[story]',
        "instead, replay catches a mail tool's bad upgrade, or an agent changes its own loop",
      ).choices(['replay', 'builder']),
    )
    .option('--dir <dir>', 'a new or empty directory (default: a temporary one)')
    .action(async (story: 'replay' | 'builder' | undefined, options: CommonOptions & { dir?: string }) => {
      const { DemoShell } = await import('./demo/shell.js');
      const shell = new DemoShell(options.dir, options.json ? process.stderr : process.stdout);
      if (story === 'replay') await (await import('./demo/replay-story.js')).runReplayDemo(shell);
      else if (story) await (await import('./demo/builder-story.js')).runBuilderDemo(shell);
      else (await import('./demo/story.js')).runDemo(shell);
      const { config, home } = shell;
      printPlain(options, { config, home }, [
        '',
        'Both are yours to explore:',
        `  station log --home ${home}`,
        `  git -C ${config} show status/demo:README.md`,
      ]);
    });
}
