// `station undo`: chooses the calls, and puts back what they changed in each live folder.
import { StationError } from '../../../schemas/errors.js';
import { groupBy } from '../../../schemas/group.js';
import { flag, optional, text } from '../../../schemas/guards.js';
import { count } from '../../../schemas/text.js';
import type { Station } from '../../../station/station.js';
import type { LiveCall } from '../../../station/workspace/live-history.js';
import type { Move } from '../../../station/workspace/undo-plan.js';
import { undo, type Undone } from '../../../station/workspace/undo.js';
import { operatorOf } from '../context.js';
import { operation, recordFileAction } from './define.js';

export interface UndoReport {
  invocations: string[];
  folders: Undone[];
}

function oneCall({ records, liveHistory }: Station, id: string): LiveCall[] {
  const [call, { allocation = '', data } = {}] = [liveHistory.call(id), records.get(id)];
  if (data === 'collected' && allocation.startsWith('live:'))
    throw new StationError('change_not_undoable', `the files that ${id} changed are no longer kept`, {
      hint: 'to keep them for longer, raise retention.data_days and retention.max_mib in station.yaml',
    });
  if (call || allocation.startsWith('live:')) return call ? [call] : [];
  throw new StationError('usage', `${id} worked in the allocation ${allocation}, and changed no folder`, {
    hint: `\`station allocation drop ${allocation} PATH\` takes a change out of a copy`,
  });
}

/** `since` is a time, or the first invocation. */
function stretch({ records, liveHistory }: Station, since: string, caller: string | undefined): LiveCall[] {
  const first = /^\d{4}-\d\d-\d\dT/.test(since) ? undefined : records.get(records.idOf(since));
  const start = first?.started_at ?? since;
  const lost = caller === undefined ? undefined : liveHistory.lastCollected(caller, start);
  if (lost)
    throw new StationError('change_not_undoable', `the files that ${caller} changed up to ${lost} are no longer kept`, {
      hint: 'give --since a later time, to undo the calls that are kept',
    });
  const calls = liveHistory.callsSince(start);
  const own = calls.filter((call) => call.caller === caller);
  if (own.length > 0 || (calls.length === 0 && caller !== undefined)) return own;
  const callers = [...new Set(calls.map((call) => call.caller))].join(', ') || 'nobody';
  const message = caller === undefined ? '--since needs --caller' : `${caller} has changed no live folder in that time`;
  throw new StationError('usage', message, { hint: `those who have changed one: ${callers}` });
}

function movesOf({ records }: Station, invocation: string): Move[] {
  return (records.get(invocation)?.effects ?? []).flatMap(({ target, to, outcome }) =>
    to !== undefined && outcome === 'done' ? { from: target, to } : [],
  );
}

export const UNDO_OPERATIONS = {
  undo: operation(
    {
      invocation: optional(text),
      since: optional(text),
      caller: optional(text),
      dry_run: flag,
      force: flag,
      why: optional(text),
    },
    async (owner, { invocation: given, since = '', caller, why, ...options }, context): Promise<UndoReport> => {
      const { station, liveFolders } = owner;
      const { liveHistory, leases, turns } = station;
      const invocation = given === undefined ? given : station.records.idOf(given);
      await station.recovered;
      return turns.run('undo:', async () => {
        const calls = invocation === undefined ? stretch(station, since, caller) : oneCall(station, invocation);
        const invocations = calls.map((call) => call.invocation);
        const running = leases
          .all()
          .find((lease) => lease.invocation === invocation || invocations.includes(lease.invocation));
        if (running)
          throw new StationError('allocation_busy', `the call ${running.invocation} is still running`, {
            hint: `wait for it, or end it with \`station cancel ${running.invocation}\``,
          });
        const folders: Undone[] = [];
        for (const [path, inFolder] of groupBy(calls, (call) => call.folder)) {
          const ids = inFolder.map((call) => call.invocation);
          const done = { changes: liveHistory.changes(ids), moves: ids.flatMap((id) => movesOf(station, id)) };
          const undone = await undo({ history: liveHistory, folders: liveFolders }, path, done, options);
          folders.push(undone);
          if (!options.dry_run && undone.restored.length > 0)
            await owner.reserve.spendOn(() =>
              station.store.inBatches(inFolder, (call) => liveHistory.markUndone(call.invocation, operatorOf(context))),
            );
        }
        const target = invocation ?? `${count(calls.length, 'call')} by ${caller}`;
        if (!options.dry_run && folders.some(({ restored }) => restored.length > 0))
          recordFileAction(owner, context, { lever: 'undo', target, why });
        return { invocations, folders };
      });
    },
  ),
};
