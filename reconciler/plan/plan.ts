// R5. A commit lands whole or not at all, and blocks no stranger: proposals are the connected components
// of the pending changes, oldest first.
import type { Snapshot } from '../../station/registry/registry.js';
import type { Config } from '../load/config.js';
import { isCandidate, pendingChanges, type Change, type Memory } from './changes.js';

type Link = [Change, Change];

function linksByCommit(changes: Change[], memory: Memory): Link[] {
  const firstOf = new Map<string, Change>();
  return changes.flatMap((change) =>
    memory.unapplied(change.plugin).map(({ commit }): Link => {
      const first = firstOf.get(commit) ?? change;
      firstOf.set(commit, first);
      return [first, change];
    }),
  );
}

function linksByRequires(changes: Change[]): Link[] {
  const byPlugin = new Map(changes.map((change) => [change.plugin, change]));
  return changes.flatMap((change) =>
    [...(change.before?.manifest.requires ?? []), ...(isCandidate(change) ? change.manifest.requires : [])].flatMap(
      (plugin): Link[] => {
        const required = byPlugin.get(plugin);
        return required ? [[required, change]] : [];
      },
    ),
  );
}

/** Each change that gives up a command, with a change that takes it. */
function handovers(changes: Change[]): Link[] {
  const givers = new Map<string, Change>();
  for (const change of changes) {
    const kept = isCandidate(change) ? change.manifest.commands : [];
    for (const command of change.before?.manifest.commands ?? [])
      if (!kept.includes(command)) givers.set(command, change);
  }
  return changes.filter(isCandidate).flatMap((taker) =>
    taker.manifest.commands.flatMap((command): Link[] => {
      const giver = givers.get(command);
      return giver ? [[giver, taker]] : [];
    }),
  );
}

/** Components come in the order of their first change. */
function components(changes: Change[], links: Link[]): Change[][] {
  const groups = new Map(changes.map((change) => [change, [change]]));
  for (const link of links) {
    const [small = [], large = []] = link.map((end) => groups.get(end) ?? []).sort((a, b) => a.length - b.length);
    if (small === large) continue;
    for (const change of small) {
      large.push(change);
      groups.set(change, large);
    }
  }
  return [...new Set(groups.values())].map((group) => group.sort((a, b) => (a.plugin < b.plugin ? -1 : 1)));
}

/** A taker cannot land before its giver. Where the giver's turn comes first that is enough; otherwise they are linked. */
function inTurn(changes: Change[], links: Link[]): Change[][] {
  const groups = components(changes, links);
  const turns = new Map(groups.flatMap((group, turn) => group.map((change) => [change, turn] as const)));
  const late = handovers(changes).filter(([giver, taker]) => (turns.get(giver) ?? 0) > (turns.get(taker) ?? 0));
  return late.length > 0 ? inTurn(changes, [...links, ...late]) : groups;
}

/** Each list of changes becomes one proposal. */
export function plan(config: Config, snapshot: Snapshot, memory: Memory): Change[][] {
  const pending = pendingChanges(config, snapshot, memory);
  const ages = new Map(pending.map((change) => [change, memory.unapplied(change.plugin)[0]?.sequence ?? 0]));
  const moves = pending
    .filter(({ action }) => action !== 'recheck')
    .sort((a, b) => (ages.get(a) ?? 0) - (ages.get(b) ?? 0));
  const rechecks = pending.filter(({ action }) => action === 'recheck').map((change) => [change]);
  return [...inTurn(moves, [...linksByCommit(moves, memory), ...linksByRequires(moves)]), ...rechecks];
}
