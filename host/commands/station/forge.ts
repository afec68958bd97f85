// The commands that say where a station sets its commit statuses.
import { resolve } from 'node:path';
import { Option } from 'commander';
import type { StationCommand } from '../command.js';
import { printPlain } from '../output.js';
import { ask, defineOnHome, type HomeOptions } from './options.js';

interface SetOptions extends HomeOptions {
  api?: string;
  repo?: string;
  tokenEnv?: string;
  tokenFile?: string;
}

export function defineForgeCommands(program: StationCommand): void {
  const forge = program.command('forge').description("show this station's outcome on each config commit");

  defineOnHome(forge, 'set <kind>', 'set the commit status station/NAME on github, gitlab or gitea after each pass')
    .examples('station forge set github --token-file /etc/station/forge-token')
    .option('--api <url>', "the root of the forge's API (default: from the followed address)")
    .option('--repo <owner/name>', 'the config repo (default: from the followed address)')
    .option('--token-env <name>', 'the variable that holds the token (default: STATION_FORGE_TOKEN)')
    .addOption(new Option('--token-file <path>', 'the file that holds the token').conflicts('tokenEnv'))
    .action(async (kind: string, options: SetOptions) => {
      const { api, repo, tokenEnv, tokenFile } = options;
      const request = { kind, api, repo, token_env: tokenEnv, token_file: tokenFile && resolve(tokenFile) };
      const setting = await ask(options, 'forge_set', request);
      printPlain(options, setting, [
        `Commit statuses go to ${setting.repo} on ${setting.kind}`,
        `  api:   ${setting.api}`,
        `  token: ${'token_file' in setting ? setting.token_file : `$${setting.token_env}`}`,
        'Next: station reconcile',
      ]);
    });

  defineOnHome(forge, 'unset', 'stop setting commit statuses')
    .examples('station forge unset')
    .action(async (options: HomeOptions) => {
      await ask(options, 'forge_unset', {});
      printPlain(options, {}, 'This station sets no commit statuses.');
    });
}
