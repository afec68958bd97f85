import { Clone } from '../../../adapters/git/clone.js';
import { problem, StationError } from '../../../schemas/errors.js';
import { homeAt } from '../../home/home.js';
import { audit } from '../../repo/audit/audit.js';
import { exportRecords, traceInvocation } from '../../repo/audit/invocation.js';
import { verifyBranch } from '../../repo/audit/verify.js';
import { statusRefs } from '../../repo/status-branch/read.js';
import type { CommonOptions } from '../command.js';
import { finishWith, printPlain } from '../output.js';
import { auditLines, traceLines, verificationLines } from './audit-view.js';

interface AuditOptions extends CommonOptions {
  dir?: string;
  station?: string;
  at?: string;
  verify?: boolean;
  key?: string[];
  home?: string;
  invocation?: string;
  export?: boolean;
}

/** A time without a zone is UTC, as in reports, so that the result does not depend on the machine's time zone. */
function timeOf(text: string): Date {
  const [, day, clock = '00:00', zone = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/.exec(text) ?? [];
  const time = new Date(`${day}T${clock}${zone}`);
  if (day && !Number.isNaN(time.getTime()) && new Date(day).toISOString().startsWith(day)) return time;
  throw new StationError('usage', `--at needs a time such as 2026-03-01T14:30:00Z, not ${text}`);
}

function keyOf(text: string): string {
  const key = /ssh-ed25519 [\w+/=]+/.exec(text)?.[0];
  if (!key)
    throw new StationError('usage', '--key needs a public key as `station follow` printed it: "ssh-ed25519 AAAA…"');
  return key;
}

async function verify(clone: Clone, options: AuditOptions): Promise<void> {
  const pinned = (options.key ?? []).map(keyOf);
  const stations = [];
  for (const branch of await statusRefs(clone, options.station))
    stations.push(await verifyBranch(clone, branch, pinned));
  const problems = stations
    .filter(({ faults }) => faults.length > 0)
    .map(({ station }) => problem('status_unsound', `status/${station} does not verify`));
  const unseen = [
    'Reports cut off the tip of a branch leave no trace until the station reports again.',
    ...(pinned.length > 0 ? [] : ['Without --key, a branch that was signed anew from its first commit would pass.']),
  ];
  printPlain(options, { stations, unseen, problems }, [...stations.flatMap(verificationLines), ...unseen]);
  finishWith(problems);
}

export async function run(plugin: string | undefined, options: AuditOptions): Promise<void> {
  if (options.export) return exportRecords(homeAt(options.home), plugin, process.stdout);
  if (options.invocation !== undefined) {
    const trace = await traceInvocation(homeAt(options.home), options.invocation, options.dir);
    printPlain(options, trace, traceLines(trace));
    return finishWith(trace.problems);
  }
  if (options.home) throw new StationError('usage', '--home goes with --invocation or --export');
  const at = options.at === undefined ? undefined : timeOf(options.at);
  await new Clone(options.dir ?? '.').use(async (clone) => {
    if (options.verify) return verify(clone, options);
    const stations = await audit(clone, { plugin, station: options.station, at });
    if (plugin !== undefined && !at && stations.every(({ plugins, history }) => plugins.length + history.length === 0))
      throw new StationError('plugin_unknown', `no station has reported a plugin ${plugin}`, {
        hint: '`station audit` lists them all',
      });
    printPlain(options, { at: at ?? null, stations }, [
      ...stations.flatMap(auditLines),
      'This is what the branches say; --verify checks them.',
    ]);
  });
}
