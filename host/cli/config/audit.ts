import { Option, type Command } from 'commander';
import type { AuditOptions } from './run-audit.js';
import { define } from '../command.js';

export function defineAuditCommand(program: Command): void {
  const ofClone = ['station', 'at', 'verify', 'key'];
  define(
    program,
    'audit [plugin]',
    'show what ran on which station, with what authority, and who gave it',
    'station audit notes --station edge-1 --at 2026-03-01T14:30:00Z',
    'station audit --verify --key "ssh-ed25519 AAAA…"',
    'station audit --export > calls.jsonl',
  )
    .option('--dir <dir>', 'a clone of the config repo (default: the current directory)')
    .option('--station <name>', 'only this station')
    .addOption(new Option('--at <time>', 'as of this ISO 8601 time, in UTC unless it has a zone').conflicts('verify'))
    .option('--verify', 'check the signatures, numbers and report hashes of the status branches')
    .addOption(
      new Option('--key <key>', 'verify that only this public key has signed; may be repeated')
        .argParser((key, earlier: string[] | undefined) => [...(earlier ?? []), key])
        .implies({ verify: true }),
    )
    .addOption(new Option('--invocation <id>', 'on a station: trace one call').conflicts([...ofClone, 'export']))
    .addOption(new Option('--export', 'on a station: write the record of each call as JSON Lines').conflicts(ofClone))
    .option('--home <dir>', "the station's home, for --invocation and --export")
    .action(async (plugin: string | undefined, options: AuditOptions) =>
      (await import('./run-audit.js')).run(plugin, options),
    );
}
