// R4 for the web page: a role that a commit takes from someone goes at once.
import { filterCallers, samePeople } from '../../schemas/callers.js';
import type { UiRoles } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import { ROLES, type UiAccess, uiAccessOf } from '../../schemas/ui-access.js';
import type { Ledger, Narrowings } from '../ledger/ledger.js';
import type { GrantsRead } from '../load/config.js';

/** Undefined if station.yaml cannot be read. */
function writtenIn({ identity, ui }: GrantsRead): UiAccess | null | undefined {
  return identity === 'unreadable' || ui === 'unreadable' ? undefined : uiAccessOf({ identity, ui });
}

/**
 * The step from `parent` to `commit`. It starts from what the station has if there is no `parent`, or if that gives no access: a held
 * commit could break station.yaml, so that writing it anew would seem to remove nothing.
 */
export function uiNarrowing(ledger: Ledger, parent: GrantsRead | undefined, commit: GrantsRead): Narrowings['ui'] {
  const [from, to] = [(parent && writtenIn(parent)) ?? ledger.uiAccess.get(), writtenIn(commit)];
  return from && to !== undefined ? { from, to } : undefined;
}

/** `current`, less what the step removes. Under another provider or claim, the same names are other people. */
export function uiAccessAfter(current: UiAccess | null, step: Narrowings['ui']): UiAccess | null {
  if (!current || !step) return current;
  const { from, to } = step;
  if (!to || !samePeople(from.identity, to.identity)) return null;
  const roles: UiRoles = {};
  for (const role of ROLES) {
    const callers = current.roles[role];
    const stays = (kind: 'users' | 'groups', name: string): boolean =>
      !from.roles[role]?.[kind].includes(name) || Boolean(to.roles[role]?.[kind].includes(name));
    if (callers) roles[role] = filterCallers(callers, stays);
  }
  return { ...current, roles };
}

export function narrowUiAccess({ uiAccess }: Ledger, step: Narrowings['ui']): void {
  const current = uiAccess.get() ?? null;
  const narrowed = uiAccessAfter(current, step);
  if (!same(narrowed, current)) uiAccess.set(narrowed);
}
