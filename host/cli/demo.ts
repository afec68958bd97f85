import type { Command } from 'commander';
import { plain } from '../../schemas/text.js';
import { define, type CommonOptions } from './command.js';
import { print } from './output.js';

export function defineDemoCommand(program: Command): void {
  define(
    program,
    'demo',
    'run the whole story on a local repo and station, and leave them to explore',
    'station demo --dir ./demo',
  )
    .option('--dir <dir>', 'a new or empty directory (default: a temporary one)')
    .action(async (options: CommonOptions & { dir?: string }) => {
      const [{ Stage }, { tellStory }] = await Promise.all([import('../demo/stage.js'), import('../demo/story.js')]);
      const stage = new Stage(options.dir, options.json ? process.stderr : process.stdout);
      tellStory(stage);
      const { config, home } = stage;
      print(options, { config, home }, () =>
        [
          '',
          'Both are yours to explore:',
          `  station log --home ${home}`,
          `  git -C ${config} show status/demo:README.md`,
        ].map(plain),
      );
    });
}
