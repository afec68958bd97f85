import { Clone } from '../../../adapters/git/clone.js';
import { problem, StationError } from '../../../schemas/errors.js';
import type { CallFilter } from '../../../station/invoke/call-log.js';
import { homeAt } from '../../home/home.js';
import { interruptDeadCalls } from '../../owner/dead-calls.js';
import { audit } from '../../repo/audit/audit.js';
import { exportRecords, traceInvocation } from '../../repo/audit/invocation.js';
import { verifyBranch } from '../../repo/audit/verify.js';
import { statusRefs } from '../../repo/status-branch/read.js';
import { callFilterOf } from '../call-filter.js';
import { finishWith, printPlain } from '../output.js';
import { timeOf } from '../times.js';
import { auditLines, traceLines, verificationLines } from './audit-view.js';
import { type RecallOptions, runRecall } from './recall.js';

interface AuditOptions extends RecallOptions, CallFilter {
  at?: string;
  verify?: boolean;
  key?: string[];
  invocation?: string;
  export?: boolean;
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

export async function run(named: string | undefined, options: AuditOptions): Promise<void> {
  const { plugin = named, caller, state, since, until } = options;
  if (named !== undefined && named !== plugin) throw new StationError('usage', 'name one plugin');
  if (options.export || options.invocation !== undefined) await interruptDeadCalls(homeAt(options.home));
  if (options.export) return exportRecords(homeAt(options.home), callFilterOf({ ...options, plugin }), process.stdout);
  if ((caller ?? state ?? since ?? until) !== undefined)
    throw new StationError('usage', '--caller, --state, --since and --until go with --export');
  if (options.invocation !== undefined) {
    const trace = await traceInvocation(homeAt(options.home), options.invocation, options.dir);
    printPlain(options, trace, traceLines(trace));
    return finishWith(trace.problems);
  }
  if ((options.digest ?? options.package) !== undefined) {
    if (plugin !== undefined)
      throw new StationError('usage', '--digest and --package search every plugin, so name none');
    return runRecall(options);
  }
  if (options.home) throw new StationError('usage', '--home goes with --invocation, --export, --digest or --package');
  const at = options.at === undefined ? undefined : timeOf('--at', options.at, 'back');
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
    finishWith(stations.flatMap(({ gap }) => gap ?? []));
  });
}
