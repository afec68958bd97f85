// The one notion of "not ready", for exit codes, the forge, `fleet --wait`, notifications and the daemon's retries.
import { type Code, ERRORS, type Problem } from '../../schemas/errors.js';
import { environmentSubject, pluginSubject, type Subject, subjectText } from '../plan/subject.js';

/** The parts of a status that decide it. A status branch may have been written by another release, so they are loosely typed. */
interface Stated {
  id: string;
  state: string;
}

interface Reported<Item extends Stated> {
  problems: { code: string }[];
  plugins: Item[];
  environments: Item[];
}

/** Each plugin and environment that is not ready, with its name for a sentence. */
export function notReady<Item extends Stated>({
  plugins,
  environments,
}: Omit<Reported<Item>, 'problems'>): (Item & { subject: Subject; name: string })[] {
  const list = (items: Item[], subjectOf: (id: string) => Subject): (Item & { subject: Subject; name: string })[] =>
    items
      .filter(({ state }) => state !== 'ready')
      .map((item) => ({ ...item, subject: subjectOf(item.id), name: subjectText(subjectOf(item.id)) }));
  return [...list(plugins, pluginSubject), ...list(environments, environmentSubject)];
}

/** Whether the answer is no until someone changes something. A code that this release does not know counts as a no. */
export function isRefusal(found: { code: string } | { state: string }): boolean {
  if ('state' in found) return found.state === 'rejected' || found.state === 'degraded';
  return !Object.hasOwn(ERRORS, found.code) || ERRORS[found.code as Code][0] !== 'wait';
}

/** A plugin that was revoked on purpose is as it should be. */
export function readinessOf(status: Reported<Stated>): 'ready' | 'waiting' | 'refused' {
  const open = [...status.problems, ...notReady(status).filter(({ state }) => state !== 'revoked')];
  if (open.some(isRefusal)) return 'refused';
  return open.length > 0 ? 'waiting' : 'ready';
}

/** Whether the problem is only that the status branch is behind. */
export function isPushProblem({ code }: Problem): boolean {
  return code === 'status_unsent' || code === 'name_taken';
}
