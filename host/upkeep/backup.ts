// A backup is a copy of the database that also holds the key, followed by a seal: the digest of all before it.
// SQLite's own check cannot see a changed byte inside a value; the seal can.
import { createHash, createPrivateKey, randomUUID } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { appendFile, chmod, mkdir, mkdtemp, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { syncFolder } from '../../adapters/directories/apply.js';
import { publicKeyText } from '../../adapters/git/ssh-signature.js';
import { Ledger } from '../../reconciler/ledger/ledger.js';
import { StationError } from '../../schemas/errors.js';
import { tryLock } from '../../station/store/lock.js';
import { Records } from '../../station/invoke/records.js';
import { Setting } from '../../station/store/setting.js';
import { Store } from '../../station/store/store.js';
import { readUnmigrated, requireFollowing, type Home, failure, thenClose } from '../home/home.js';

const MARK = '\nstationmaster backup 1 ';
const SEAL_BYTES = MARK.length + 64;

const keyIn = (store: Store): Setting<string> => new Setting(store, 'backup_key');

async function sealOf(file: string, size: number): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file, { end: size - 1 })) hash.update(chunk as Buffer);
  return MARK + hash.digest('hex');
}

/** Only reads the home, in one transaction, so its owner can keep running. Returns the station's name. */
export async function backUp(home: Home, file: string): Promise<string> {
  const name = readUnmigrated(home, (_store, following) => following.name);
  if (existsSync(file)) throw new StationError('backup_failed', `${file} already exists`);
  let folder: string | undefined;
  try {
    const key = await readFile(home.key, 'utf8');
    folder = await mkdtemp(`${file}.partial-`);
    const draft = join(folder, 'station.db');
    await writeFile(draft, '', { mode: 0o600 });
    readUnmigrated(home, (store) => store.run('VACUUM INTO ?', draft));
    thenClose(Store.unmigrated(draft, { readonly: false }), (copy) => keyIn(copy).set(key));
    await appendFile(draft, await sealOf(draft, (await stat(draft)).size), { flush: true });
    // A rename would overwrite, so the name is taken first.
    await writeFile(file, '', { flag: 'wx', mode: 0o600 });
    await rename(draft, file);
    await syncFolder(dirname(file));
    return name;
  } catch (error) {
    throw failure('backup_failed', `cannot write ${file}`, error);
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}

/** Checks the seal, and returns the size of the database before it. */
async function requireSealed(file: string): Promise<number> {
  try {
    const size = (await stat(file)).size - SEAL_BYTES;
    const seal = size > 0 ? await text(createReadStream(file, { start: size })) : '';
    if (!seal.startsWith(MARK)) throw new Error('it is no backup, or was cut short');
    if (seal !== (await sealOf(file, size))) throw new Error('its bytes have changed since it was made');
    return size;
  } catch (error) {
    throw failure('backup_invalid', `cannot restore ${file}`, error);
  }
}

/** Requires an empty home, apart from the leftovers of an interrupted restore. */
async function requireNew(home: Home, staging: string): Promise<void> {
  const leftovers = [home.lock, 'lost+found', ...(existsSync(staging) ? [staging, home.key] : [])];
  const other = (await readdir(home.directory)).find((name) => !leftovers.some((path) => basename(path) === name));
  if (other) throw new StationError('home_not_new', `${home.directory} already holds ${other}`);
}

async function unpack(home: Home, file: string, size: number, draft: string, by: string): Promise<string> {
  await writeFile(draft, createReadStream(file, { end: size - 1 }), { mode: 0o600, flush: true });
  const { name, key } = thenClose(Store.open(draft), (store) => {
    const damage = store.damage();
    const held = keyIn(store).get();
    if (damage || !held)
      throw new StationError('backup_invalid', `cannot restore ${file}: ${damage ?? 'it has no key'}`);
    store.values('PRAGMA secure_delete = ON');
    keyIn(store).clear();
    // The old station may have pushed reports after this backup, so the first pass must always report.
    const ledger = new Ledger(store);
    ledger.reported.clear();
    // A new incarnation takes over the name with the same key, so that the old station can no longer report.
    ledger.adopted.set(publicKeyText(createPrivateKey(held)));
    ledger.incarnation.set(randomUUID());
    ledger.log.add({ lever: 'backup_restore', target: null, by, why: null });
    // Calls that the old station served after this backup have no record here.
    new Records(store).wholeFrom.set(new Date().toISOString());
    return { name: requireFollowing(home, store).name, key: held };
  });
  await chmod(home.directory, 0o700);
  await writeFile(home.key, key, { mode: 0o600, flush: true });
  await rename(draft, home.database);
  await syncFolder(home.directory);
  return name;
}

/** The database is moved in last, so an interrupted restore leaves no station. Returns the station's name. */
export async function restore(home: Home, file: string, by: string): Promise<string> {
  const size = await requireSealed(file);
  const staging = join(home.directory, 'restoring');
  try {
    await mkdir(home.directory, { recursive: true, mode: 0o700 });
    await requireNew(home, staging);
    const unlock = tryLock(home.lock);
    if (!unlock) throw new StationError('home_busy', `another process owns ${home.directory}`);
    try {
      await requireNew(home, staging);
      for (const leftover of [home.key, staging]) await rm(leftover, { recursive: true, force: true });
      await mkdir(staging, { mode: 0o700 });
      return await unpack(home, file, size, join(staging, 'station.db'), by);
    } finally {
      await rm(staging, { recursive: true, force: true });
      unlock();
    }
  } catch (error) {
    throw failure('home_unusable', `cannot restore into ${home.directory}`, error);
  }
}
