import { Argument } from 'commander';
import { define, type CommonOptions, type StationCommand } from './command.js';
import { printPlain } from './output.js';

export function defineDemoCommand(program: StationCommand): void {
  define(program, 'demo', 'run a guided demo on a local repo and station, and leave them to explore')
    .examples('station demo --dir ./demo', 'station demo ui', 'station demo replay', 'station demo builder')
    .addArgument(
      new Argument(
        '[story]',
        "instead, a station to explore on its web page, replay catching a mail tool's bad upgrade, or an agent that changes its own loop",
      ).choices(['ui', 'replay', 'builder']),
    )
    .option('--dir <dir>', 'a new or empty directory (default: a temporary one)')
    .action(async (story: 'ui' | 'replay' | 'builder' | undefined, options: CommonOptions & { dir?: string }) => {
      const { DemoShell } = await import('./demo/shell.js');
      const shell = new DemoShell(options.dir, options.json ? process.stderr : process.stdout);
      const { config, home } = shell;
      if (story === 'ui') {
        const { url, pid } = await (await import('./demo/ui-story.js')).runUiDemo(shell);
        return printPlain(options, { config, home, url, pid }, [
          '',
          'The station is running. Open this link, which works once:',
          `  ${url}`,
          '',
          `For another link: station ui --home ${home}`,
          `The page follows what you commit in ${config}`,
          `To stop the station: kill ${pid}`,
        ]);
      }
      if (story === 'replay') await (await import('./demo/replay-story.js')).runReplayDemo(shell);
      else if (story) await (await import('./demo/builder-story.js')).runBuilderDemo(shell);
      else (await import('./demo/story.js')).runDemo(shell);
      printPlain(options, { config, home }, [
        '',
        'Both are yours to explore:',
        `  station log --home ${home}`,
        `  git -C ${config} show status/demo:README.md`,
      ]);
    });
}
