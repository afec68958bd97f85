// Who a caller is, as far as what the station keeps for them goes, and which users an environment admits.
import type { Callers, Environment, Identity } from './documents.js';
import { StationError } from './errors.js';

/** Whose state and credentials a call uses. */
export interface Holder {
  /** `user:NAME`, `token:NAME`, `local` or `shared`. */
  caller: string;
  /** For a user: the provider and claim that gave the name, since another provider may give it to someone else. Otherwise empty. */
  realm: string;
}

/** Only the home's own user can reach the control socket, so all commands, stdio clients, library callers and runs are that user. */
export const LOCAL: Holder = { caller: 'local', realm: '' };

/** Holds the credentials that serve all callers. */
export const SHARED: Holder = { caller: 'shared', realm: '' };

export const realmOf = (identity: Identity | undefined): string => `${identity?.issuer} ${identity?.user_claim}`;

export function holderOf(caller: string, identity?: Identity): Holder {
  if (caller.startsWith('user:')) return { caller, realm: realmOf(identity) };
  return caller.startsWith('token:') ? { caller, realm: '' } : LOCAL;
}

export interface User {
  name: string;
  groups: string[];
}

/** Providers differ in how they spell one e-mail address. */
export function userNameOf(identity: Pick<Identity, 'user_claim'> | undefined, name: string): string {
  return identity?.user_claim === 'email' ? name.toLowerCase() : name;
}

/** The caller that an operator means by `given`, if that is a user. `given` may lack its kind. */
export function userMeantBy(identity: Pick<Identity, 'user_claim'> | undefined, given: string): string {
  return `user:${userNameOf(identity, given.replace(/^user:/, ''))}`;
}

/** Whether an operator means this holder by `given`, which may lack its kind. */
export function isNamed({ caller, realm }: Holder, given: string): boolean {
  if (given === LOCAL.caller || given === SHARED.caller || given.startsWith('token:')) return caller === given;
  const user_claim = realm.slice(realm.indexOf(' ') + 1);
  return [given, userMeantBy({ user_claim }, given), `token:${given}`].includes(caller);
}

/** A name without its kind may be that of a token and of a user, and deleting what both have would be a guess. */
export function requireOneCaller(given: string | undefined, named: Pick<Holder, 'caller'>[]): void {
  const kinds = new Set(named.map(({ caller }) => caller.split(':')[0]));
  if (given !== undefined && kinds.size > 1)
    throw new StationError('usage', `${given} names both a token and a user`, {
      hint: `give --caller token:${given} or --caller user:${given}`,
    });
}

export function admits(
  { identity, callers }: Pick<Environment, 'identity' | 'callers'>,
  { name, groups }: User,
): boolean {
  if (!identity || !callers) return false;
  return (
    callers.users.some((user) => userNameOf(identity, user) === name) ||
    callers.groups.some((group) => groups.includes(group))
  );
}

/** Whether a user's name and groups mean the same under both. */
export function samePeople(before: Identity | undefined, after: Identity | undefined): boolean {
  if (!before || !after) return before === after;
  return (['issuer', 'user_claim', 'groups_claim'] as const).every((key) => before[key] === after[key]);
}

/** Whether every access token that `before` accepts is accepted by `after` too, as that of the same user. */
export function keepsUsers(before: Identity | undefined, after: Identity | undefined): boolean {
  return samePeople(before, after) && (before?.audience ?? after?.audience) === after?.audience;
}

export function filterCallers(callers: Callers, keeps: (kind: keyof Callers, name: string) => boolean): Callers {
  return {
    users: callers.users.filter((name) => keeps('users', name)),
    groups: callers.groups.filter((name) => keeps('groups', name)),
  };
}

export function callerNames({ users, groups }: Callers = { users: [], groups: [] }): string[] {
  return [...users.map((name) => `the user ${name}`), ...groups.map((name) => `the group ${name}`)];
}
