// R5. A commit lands whole or not at all, and blocks no stranger: proposals are the connected components
// of the pending changes, oldest first.
import { routedCommands, type Environment } from '../../schemas/documents.js';
import type { Snapshot } from '../../station/registry/registry.js';
import type { Config } from '../load/config.js';
import { isCandidate, pendingChanges, type Change, type Memory } from './changes.js';
import { environmentChanges, subjectOf, type EnvironmentChange } from './environments.js';

/** What becomes one proposal. */
export interface Batch {
  changes: Change[];
  environments: EnvironmentChange[];
}

/** Two plugins or environments, by the names that the ledger has for them. One that has no pending change links nothing. */
type Link = [string, string];

export function subjectsOf({ changes, environments }: Batch): string[] {
  return [...changes.map(({ plugin }) => plugin), ...environments.map(({ id }) => subjectOf(id))];
}

function linksByCommit(subjects: string[], memory: Memory): Link[] {
  const firstOf = new Map<string, string>();
  return subjects.flatMap((subject) =>
    memory.unapplied(subject).map(({ commit }): Link => {
      const first = firstOf.get(commit) ?? subject;
      firstOf.set(commit, first);
      return [first, subject];
    }),
  );
}

function linksByRequires(changes: Change[]): Link[] {
  return changes.flatMap((change) =>
    [...(change.before?.manifest.requires ?? []), ...(isCandidate(change) ? change.manifest.requires : [])].map(
      (required): Link => [required, change.plugin],
    ),
  );
}

function linksByEnvironment(environments: EnvironmentChange[]): Link[] {
  return environments.flatMap(({ id, before, after }) =>
    [...(before?.plugins ?? []), ...(after?.plugins ?? [])].map((plugin): Link => [plugin, subjectOf(id)]),
  );
}

/** Each plugin that gives up a command, with one that takes it. */
function handovers(changes: Change[]): Link[] {
  const givers = new Map<string, string>();
  for (const change of changes) {
    const kept = isCandidate(change) ? change.manifest.commands : [];
    for (const command of change.before?.manifest.commands ?? [])
      if (!kept.includes(command)) givers.set(command, change.plugin);
  }
  return changes.filter(isCandidate).flatMap(({ plugin, manifest }) =>
    routedCommands(manifest).flatMap((command): Link[] => {
      const giver = givers.get(command);
      return giver ? [[giver, plugin]] : [];
    }),
  );
}

/** Components come in the order of their first subject. */
function components(subjects: string[], links: Link[]): string[][] {
  const groups = new Map(subjects.map((subject) => [subject, [subject]]));
  for (const link of links) {
    const [small, large] = link
      .flatMap((end) => (groups.has(end) ? [groups.get(end) ?? []] : []))
      .sort((a, b) => a.length - b.length);
    if (!small || !large || small === large) continue;
    for (const subject of small) {
      large.push(subject);
      groups.set(subject, large);
    }
  }
  return [...new Set(groups.values())].map((group) => group.sort());
}

/** A taker cannot land before its giver. Where the giver's turn comes first that is enough; otherwise they are linked. */
function inTurn(subjects: string[], links: Link[], handed: Link[]): string[][] {
  const groups = components(subjects, links);
  const turns = new Map(groups.flatMap((group, turn) => group.map((subject) => [subject, turn] as const)));
  const late = handed.filter(([giver, taker]) => (turns.get(giver) ?? 0) > (turns.get(taker) ?? 0));
  return late.length > 0 ? inTurn(subjects, [...links, ...late], handed) : groups;
}

export function plan(
  config: Config,
  snapshot: Snapshot,
  servingEnvironments: Map<string, Environment>,
  memory: Memory,
): Batch[] {
  const pending = pendingChanges(config, snapshot, memory);
  const moves = new Map(pending.filter(({ action }) => action !== 'recheck').map((change) => [change.plugin, change]));
  const environments = new Map(
    environmentChanges(config.environments, servingEnvironments).map((change) => [subjectOf(change.id), change]),
  );
  const ages = new Map(
    [...moves.keys(), ...environments.keys()].map((subject) => [subject, memory.unapplied(subject)[0]?.sequence ?? 0]),
  );
  const subjects = [...ages].sort(([, a], [, b]) => a - b).map(([subject]) => subject);
  const links = [
    ...linksByCommit(subjects, memory),
    ...linksByRequires([...moves.values()]),
    ...linksByEnvironment([...environments.values()]),
  ];

  const batches = inTurn(subjects, links, handovers([...moves.values()])).map((group) => ({
    changes: group.flatMap((subject) => moves.get(subject) ?? []),
    environments: group.flatMap((subject) => environments.get(subject) ?? []),
  }));
  return [
    ...batches,
    ...pending.filter(({ action }) => action === 'recheck').map((change) => ({ changes: [change], environments: [] })),
  ];
}
