// R5. A commit lands whole or not at all, and blocks no unrelated change. So proposals are the connected components of the
// pending changes, oldest first.
import { routedCommands } from '../../schemas/documents.js';
import type { Station } from '../../station/station.js';
import type { Config, InvalidManifest } from '../load/config.js';
import {
  type Change,
  type EnvironmentChange,
  environmentChanges,
  isCandidate,
  type Memory,
  pendingChanges,
  type Scope,
} from './changes.js';
import { environmentSubject, pluginSubject, type Subject } from './subject.js';

/** What becomes one proposal. */
export interface Batch {
  changes: Change[];
  environments: EnvironmentChange[];
  /** A batch that has any of these is refused. */
  invalid: InvalidManifest[];
}

/** A subject that has no pending change links nothing. */
type Link = [Subject, Subject];

export function subjectsOf({ changes, environments, invalid }: Batch): Subject[] {
  return [
    ...[...changes, ...invalid].map(({ plugin }) => pluginSubject(plugin)),
    ...environments.map(({ id }) => environmentSubject(id)),
  ];
}

function linksByCommit(subjects: Subject[], memory: Memory): Link[] {
  const firstOf = new Map<string, Subject>();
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
      (required): Link => [pluginSubject(required), pluginSubject(change.plugin)],
    ),
  );
}

function linksByEnvironment(environments: EnvironmentChange[]): Link[] {
  return environments.flatMap(({ id, before, after }) =>
    [...(before?.plugins ?? []), ...(after?.plugins ?? [])].map((plugin): Link => [
      pluginSubject(plugin),
      environmentSubject(id),
    ]),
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
      return giver ? [[pluginSubject(giver), pluginSubject(plugin)]] : [];
    }),
  );
}

/** Components come in the order of their first subject. */
function components(subjects: Subject[], links: Link[]): Subject[][] {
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

/** A plugin that takes over a command cannot land before the one that gives it up. If it would come first, the two are linked. */
function inTurn(subjects: Subject[], links: Link[], handed: Link[]): Subject[][] {
  const groups = components(subjects, links);
  const turns = new Map(groups.flatMap((group, turn) => group.map((subject) => [subject, turn] as const)));
  const late = handed.filter(([giver, taker]) => (turns.get(giver) ?? 0) > (turns.get(taker) ?? 0));
  return late.length > 0 ? inTurn(subjects, [...links, ...late], handed) : groups;
}

export function plan(
  config: Config,
  station: Pick<Station, 'registry' | 'environments'>,
  memory: Memory,
  scope?: Scope,
): Batch[] {
  const pending = pendingChanges(config, station.registry.snapshot(), memory, scope);
  const moves = new Map(
    pending.filter(({ action }) => action !== 'recheck').map((change) => [pluginSubject(change.plugin), change]),
  );
  const changed = environmentChanges(config.environments, station.environments.all());
  const environments = new Map(changed.map((change) => [environmentSubject(change.id), change]));
  const invalid = new Map(
    [...config.invalid.values()]
      .filter(({ plugin }) => !config.grants.get(plugin)?.disabled)
      .map((one) => [pluginSubject(one.plugin), one]),
  );
  const ageOf = (subject: Subject): number => memory.unapplied(subject)[0]?.sequence ?? 0;
  const ages = [...moves.keys(), ...environments.keys(), ...invalid.keys()].map((one) => [one, ageOf(one)] as const);
  const subjects = ages.sort(([, a], [, b]) => a - b).map(([subject]) => subject);
  const links = [
    ...linksByCommit(subjects, memory),
    ...linksByRequires([...moves.values()]),
    ...linksByEnvironment(changed),
  ];

  const batches = inTurn(subjects, links, handovers([...moves.values()])).map((group) => ({
    changes: group.flatMap((subject) => moves.get(subject) ?? []),
    environments: group.flatMap((subject) => environments.get(subject) ?? []),
    invalid: group.flatMap((subject) => invalid.get(subject) ?? []),
  }));
  const rechecks = pending.filter(({ action }) => action === 'recheck');
  return [...batches, ...rechecks.map((change) => ({ changes: [change], environments: [], invalid: [] }))];
}
