// Who may do what on the web page.
import { admits, type User } from './callers.js';
import type { Identity, UiRoles } from './documents.js';

export const ROLES = ['view', 'approve', 'approve_own', 'operate'] as const satisfies (keyof UiRoles)[];
export type Role = (typeof ROLES)[number];

/** The names in `roles` mean nothing without the provider that gives them. */
export interface UiAccess {
  identity: Identity;
  roles: UiRoles;
}

export function uiAccessOf({ identity, ui }: { identity?: Identity | null; ui?: UiRoles | null }): UiAccess | null {
  return identity ? { identity, roles: ui ?? {} } : null;
}

/** Whoever may approve or operate may also view. */
export function rolesOf({ identity, roles }: UiAccess, user: User): Role[] {
  const named = ROLES.filter((role) => admits({ identity, callers: roles[role] }, user));
  const views = named.includes('approve') || named.includes('operate');
  return ROLES.filter((role) => named.includes(role) || (role === 'view' && views));
}
