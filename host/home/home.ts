// A home is the directory in which one station keeps everything.
import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf, StationError, type Code } from '../../schemas/errors.js';
import { tryLock } from '../../station/store/lock.js';
import { Setting } from '../../station/store/setting.js';
import { Store } from '../../station/store/store.js';
import { Reserve } from './reserve.js';

/** A git remote. Only the location of its token is stored, never the token. */
export interface RemoteAccess {
  url: string;
  token_env: string | null;
  token_file: string | null;
  ssh_key?: string;
  known_hosts?: string;
}

/** What `station follow` bound a home to. */
export interface Following extends RemoteAccess {
  name: string;
  branch: string;
  path: string;
  root: string;
  /** Where the status branch lies, if not in the config repo. */
  status_remote?: RemoteAccess;
  status_author?: string;
}

export interface Home {
  directory: string;
  database: string;
  lock: string;
  key: string;
  reserve: string;
  /** Why calls fail, while the station itself is the cause. */
  fault: string;
  /** The private directory of the control socket. */
  control: string;
  /** Git mirrors. It can be deleted at any time. */
  cache: string;
}

export function homeAt(given: string | undefined): Home {
  // A user in a container may have no home directory, so it is asked for last.
  const state = (): string => process.env['XDG_STATE_HOME'] || join(homedir(), '.local', 'state');
  const directory = resolve(given || process.env['STATION_HOME'] || join(state(), 'stationmaster'));
  const file = (name: string): string => join(directory, name);
  return {
    directory,
    database: file('station.db'),
    lock: file('owner.lock'),
    key: file('station.key'),
    reserve: file('reserve'),
    fault: file('fault.json'),
    control: file('control'),
    cache: file('cache'),
  };
}

export function followingIn(store: Store): Setting<Following> {
  return new Setting(store, 'following');
}

function notFollowing(home: Home): StationError {
  return new StationError('not_following', `the home ${home.directory} follows no repo`);
}

export function requireFollowing(home: Home, store: Store): Following {
  const following = followingIn(store).get();
  if (!following) throw notFollowing(home);
  return following;
}

export function requireDatabase(home: Home): void {
  if (!existsSync(home.database)) throw notFollowing(home);
}

/** The home's own user could neither change nor delete the files that root would leave there. */
export function refuseRootInOthersHome(home: Home): void {
  const owner = statSync(home.database, { throwIfNoEntry: false })?.uid;
  if (process.getuid?.() === 0 && owner)
    throw new StationError('home_unusable', `${home.directory} belongs to another user, so root must not write to it`, {
      hint: `run the command as that user, with sudo -u '#${owner}'`,
    });
}

/** A StationError is passed on as it is. Any other error gets `code`, and `what` before its message. */
export function failure(code: Code, what: string, error: unknown): StationError {
  return error instanceof StationError ? error : new StationError(code, `${what}: ${messageOf(error)}`);
}

export function thenClose<Result>(store: Store, work: (store: Store) => Result): Result {
  try {
    return work(store);
  } finally {
    store.close();
  }
}

/** Turns any file error into `home_unusable`, with the home's path. Even opening the database needs room on the disk. */
export function inHome<Result>(home: Home, work: () => Result): Result {
  try {
    return new Reserve(home.reserve).spendOnSync(work);
  } catch (error) {
    if (messageOf(error).includes('better_sqlite3.node'))
      throw new StationError('home_unusable', 'SQLite has not been built for this Node.js', {
        hint: 'run `npm rebuild better-sqlite3` where Stationmaster is installed; see docs/reference/installing.md',
      });
    throw failure('home_unusable', `cannot use the home ${home.directory}`, error);
  }
}

/** Only the holder of the home's lock may write, so a home that an earlier release still owns cannot be read. */
function migrate(home: Home): Store {
  const unlock = tryLock(home.lock);
  if (!unlock)
    throw new StationError(
      'owner_differs',
      `another process owns ${home.directory}, and has not brought it to this version's format`,
    );
  try {
    return Store.open(home.database);
  } finally {
    unlock();
  }
}

/** Reads in one transaction, without taking the home's lock. */
export function readHome<Result>(home: Home, read: (store: Store, following: Following) => Result): Result {
  requireDatabase(home);
  const store = inHome(home, () => Store.read(home.database) ?? migrate(home));
  return thenClose(store, () => store.transaction(() => read(store, requireFollowing(home, store))));
}

/** For what an operator does before an upgrade. It leaves a home of an earlier release as that release can open it. */
export function readUnmigrated<Result>(home: Home, read: (store: Store, following: Following) => Result): Result {
  requireDatabase(home);
  return thenClose(
    inHome(home, () => Store.unmigrated(home.database, { readonly: true })),
    (store) => {
      if (inHome(home, () => store.format()) === 0) throw notFollowing(home);
      return read(store, requireFollowing(home, store));
    },
  );
}
