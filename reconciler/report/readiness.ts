// The one notion of "not ready", for exit codes, the forge, `fleet --wait`, notifications and the daemon's retries.
import { type Code, ERRORS, type Problem } from '../../schemas/errors.js';
import { environmentSubject, pluginSubject, type Subject, subjectText } from '../plan/subject.js';

/** The parts of a status that decide it. A status branch may have been written by another release, so they are loosely typed. */
interface Stated {
  id: string;
  state: string;
  blocked_by?: unknown;
}

interface Reported<Plugin extends Stated = Stated, Environment extends Stated = Stated> {
  problems: { code: string }[];
  plugins: Plugin[];
  environments: Environment[];
}

type Named<Item> = Item & { subject: Subject; name: string };

/** Each plugin and environment that is not ready, with its name for a sentence. */
export function notReady<P extends Stated, E extends Stated>(status: Omit<Reported<P, E>, 'problems'>): Named<P | E>[] {
  const named = (item: P | E, subject: Subject): Named<P | E> => ({ ...item, subject, name: subjectText(subject) });
  const isOpen = ({ state }: Stated): boolean => state !== 'ready';
  return [
    ...status.plugins.filter(isOpen).map((one) => named(one, pluginSubject(one.id))),
    ...status.environments.filter(isOpen).map((one) => named(one, environmentSubject(one.id))),
  ];
}

/** The state that people are shown. An environment is `blocked` if it would be ready but for a tool gate that was revoked on purpose. */
export function shownState<State>({ state, blocked_by }: { state: State; blocked_by?: unknown }): State | 'blocked' {
  return blocked_by && state === 'ready' ? 'blocked' : state;
}

export const readyCount = (items: Stated[]): number => items.filter((one) => shownState(one) === 'ready').length;

/** Whether the answer is no until someone changes something. A code that this release does not know counts as a no. */
export function isRefusal(found: { code: string } | { state: string }): boolean {
  if ('state' in found) return found.state === 'rejected' || found.state === 'degraded';
  return !Object.hasOwn(ERRORS, found.code) || ERRORS[found.code as Code][0] !== 'wait';
}

/** A plugin that was revoked on purpose is as it should be. */
export function readinessOf(status: Reported): 'ready' | 'waiting' | 'refused' {
  const open = [...status.problems, ...notReady(status).filter(({ state }) => state !== 'revoked')];
  if (open.some(isRefusal)) return 'refused';
  return open.length > 0 ? 'waiting' : 'ready';
}

/** Whether the problem is only that the status branch is behind. */
export function isPushProblem({ code }: Problem): boolean {
  return code === 'status_unsent' || code === 'name_taken';
}

const FETCH_FAULTS: readonly Code[] = [
  'remote_unreachable',
  'remote_unsupported',
  'credentials_refused',
  'branch_missing',
  'token_missing',
];

/** Whether a pass that ends in this problem could not read the followed branch. */
export function isFetchProblem({ code }: Problem): boolean {
  return FETCH_FAULTS.includes(code);
}
