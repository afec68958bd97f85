// K10. Before a call first changes a path in a live folder, what is there is stored. When the call ends, so is what it left.
import { sha256 } from '../../schemas/digest.js';
import { messageOf, StationError } from '../../schemas/errors.js';
import { pathBelow } from '../../schemas/folders.js';
import { LIMITS } from '../../schemas/limits.js';
import { shouldYield, yieldToEventLoop } from '../../schemas/yield.js';
import type { Folder, FolderEntry, LiveFolders } from '../ports/folders.js';
import type { ChangeJournal } from './call-workspace.js';
import { isSame, type LiveChange, type LiveHistory, type OpenLiveCall, type PathState } from './live-history.js';
import { quoted } from './refusals.js';

const notUndoable = (why: string): StationError => new StationError('change_not_undoable', why);

function sizeOf(entry: FolderEntry | undefined): number {
  return entry?.type === 'folder' ? 0 : (entry?.size ?? 0);
}

/** It throws for an entry that could not be put back. */
function readState(folder: Folder, path: string, entry = folder.entry(path)): { state: PathState; bytes?: Buffer } {
  if (!entry) return { state: null };
  const { type, mode } = entry;
  if (type === 'folder') return { state: { type, mode, size: 0, sha256: null } };
  if (type === 'special') throw notUndoable(`${quoted(path)} is a socket, pipe or device`);
  if (entry.size > LIMITS.live_file_bytes)
    throw notUndoable(`${quoted(path)} is larger than ${LIMITS.live_file_bytes} bytes`);
  try {
    const bytes = folder.bytes(path);
    return { state: { type, mode, size: bytes.length, sha256: sha256(bytes) }, bytes };
  } catch (error) {
    throw notUndoable(`${quoted(path)} cannot be read: ${messageOf(error)}`);
  }
}

/** What a call left at a path. It is unknown if the entry is not `credible` as the call's work. */
function readAfter(
  folder: Folder,
  path: string,
  credible: (entry: FolderEntry) => boolean,
): { state: LiveChange['after']; bytes?: Buffer } {
  try {
    const entry = folder.entry(path);
    return entry && entry.type !== 'folder' && !credible(entry) ? { state: 'unknown' } : readState(folder, path, entry);
  } catch {
    // Someone else has put something there that no call could have left.
    return { state: 'unknown' };
  }
}

export function stateOf(folder: Folder, path: string): LiveChange['after'] {
  return readAfter(folder, path, () => true).state;
}

/** Stores the present state of `paths` as the call's result, except where that is `known`. The last batch is handed to `finish`. */
async function storeAfter(
  history: LiveHistory,
  folder: Folder,
  { invocation, paths }: Pick<OpenLiveCall, 'invocation' | 'paths'>,
  {
    changedBefore,
    known,
    finish,
  }: { changedBefore: number; known?: Map<string, LiveChange['after']>; finish: (change: () => void) => void },
): Promise<Map<string, LiveChange['after']>> {
  const states = new Map<string, LiveChange['after']>();
  let [batch, held, total] = [[] as (() => void)[], 0, 0];
  const credible = ({ size, changed_at }: FolderEntry): boolean =>
    changed_at < changedBefore && (total += size) <= 2 * LIMITS.live_call_bytes;
  for (const path of paths) {
    if (paths.length > LIMITS.batch_rows && shouldYield()) await yieldToEventLoop();
    const given = known?.get(path);
    const { state, bytes } = given === undefined ? readAfter(folder, path, credible) : { state: given };
    states.set(path, state);
    batch.push(() => {
      // These bytes serve only the diff, which shows no larger file.
      if (bytes && bytes.length <= LIMITS.file_bytes && state && state !== 'unknown' && state.sha256)
        history.addContents(state.sha256, bytes);
      history.setAfter(invocation, path, state);
    });
    if ((held += bytes?.length ?? 0) < LIMITS.batch_bytes) continue;
    await history.store.inBatches(batch, (step) => step());
    [batch, held] = [[], 0];
  }
  finish(() => batch.forEach((step) => step()));
  return states;
}

/** The changes that one process or one effect makes for a call. */
export class LiveChanges {
  /** Those that have changed something and have not finished. */
  static readonly #running = new Set<LiveChanges>();
  readonly #kept = new Map<string, PathState>();
  /** What a path held when another call began to change it. It is unknown if this call has changed it again since. */
  readonly #handedOver = new Map<string, LiveChange['after']>();
  /** What the other call left at such a path. */
  readonly #leftByOther = new Map<string, LiveChange['after']>();
  #bytes = 0;
  #isFinishing = false;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(
    private readonly history: LiveHistory,
    private readonly folder: Folder,
    private readonly invocation: string,
  ) {}

  /** Call it before `paths` change. It throws if they could not be put back. */
  keep(paths: string[], journal: ChangeJournal): void {
    this.#keepFresh(paths, journal);
    for (const own of [this, ...this.#ofSameCall()])
      for (const path of paths) if (own.#handedOver.has(path)) own.#handedOver.set(path, 'unknown');
    for (const path of paths) for (const [other, theirs] of this.#sharing(path)) other.#handOver(theirs);
    if (this.#kept.size > 0) LiveChanges.#running.add(this);
  }

  /** A call can change files through a process and through effects at once. These are its changes that go on. */
  #ofSameCall(): LiveChanges[] {
    return [...LiveChanges.#running].filter((one) => !one.#isFinishing && one.invocation === this.invocation);
  }

  /** The other running calls that have changed the path, each with its name in that call's folder. */
  *#sharing(path: string): Iterable<[LiveChanges, string]> {
    for (const other of LiveChanges.#running) {
      const theirs = pathBelow(other.folder.path, `${this.folder.path}/${path}`);
      if (other.invocation !== this.invocation && theirs !== undefined && other.#kept.has(theirs))
        yield [other, theirs];
    }
  }

  #handOver(path: string): void {
    this.#noticeLateWrite(path);
    if (!this.#handedOver.has(path)) this.#handedOver.set(path, stateOf(this.folder, path));
  }

  /** A write through a file that this call had opened before asks nobody, and shows only in the contents. */
  #noticeLateWrite(path: string): void {
    const left = this.#leftByOther.get(path);
    this.#leftByOther.delete(path);
    if (left !== undefined && !isSame(left, stateOf(this.folder, path))) this.#handedOver.set(path, 'unknown');
  }

  #keepFresh(paths: string[], journal: ChangeJournal): void {
    const { history, folder, invocation } = this;
    const fresh = new Map(paths.filter((path) => !this.#kept.has(path)).map((path) => [path, folder.entry(path)]));
    if (fresh.size === 0) return;
    const bytes = [...fresh.values()].reduce((sum, entry) => sum + sizeOf(entry), 0);
    if (fresh.size > 1 && bytes > LIMITS.live_move_bytes)
      throw notUndoable(`the move is of more than ${LIMITS.live_move_bytes} bytes`);
    if (this.#bytes + bytes > LIMITS.live_call_bytes || this.#kept.size + fresh.size > LIMITS.live_call_paths)
      throw notUndoable(
        `one call may change ${LIMITS.live_call_paths} paths that hold ${LIMITS.live_call_bytes} bytes`,
      );

    const states = new Map<string, PathState>();
    const store = (): void => {
      history.noteRunning(invocation, folder.path);
      for (const [path, entry] of fresh) {
        const { state, bytes: contents } = readState(folder, path, entry);
        // What the call itself has written meanwhile is not stored: an agent's file may still hold its secret.
        if (history.setBefore(invocation, path, state) && state?.sha256 && contents)
          history.addContents(state.sha256, contents);
        states.set(path, state);
      }
    };
    // Where nothing is there yet, a power cut can lose no contents.
    journal.commit(
      store,
      [...fresh.values()].every((entry) => !entry),
    );
    for (const [path, state] of states) this.#kept.set(path, state);
    this.#bytes += bytes;
    this.#heartbeat ??= setInterval(() => this.#noteRunning(), LIMITS.live_heartbeat_ms).unref();
  }

  /** Call it once nothing can change the paths for this call any more. Gives the size of each file whose contents changed. */
  async finish(journal: ChangeJournal): Promise<Map<string, number>> {
    if (this.#kept.size === 0) return new Map();
    this.#isFinishing = true;
    // A process of the same call may change such a path again, and stores what it holds in the end.
    const siblings = this.#ofSameCall();
    const paths = [...this.#kept.keys()].filter((path) => !siblings.some((one) => one.#kept.has(path)));
    const call = { invocation: this.invocation, paths };
    for (const path of this.#leftByOther.keys()) this.#noticeLateWrite(path);
    const options = {
      changedBefore: Infinity,
      known: this.#handedOver,
      finish: (change: () => void) => journal.defer(change),
    };
    const states = await storeAfter(this.history, this.folder, call, options).finally(() => {
      clearInterval(this.#heartbeat);
      LiveChanges.#running.delete(this);
    });
    for (const [path, state] of states)
      for (const [other, theirs] of this.#handedOver.has(path) ? [] : this.#sharing(path))
        if (other.#handedOver.has(theirs)) other.#leftByOther.set(theirs, state);
    return new Map(
      [...states].flatMap(([path, state]) =>
        state !== 'unknown' && state?.type === 'file' && state.sha256 !== this.#kept.get(path)?.sha256
          ? [[path, state.size]]
          : [],
      ),
    );
  }

  #noteRunning(): void {
    try {
      this.history.store.unsyncedTransaction(() => this.history.noteRunning(this.invocation, this.folder.path));
    } catch {
      // On a full disk the call fails at its next change or at its end, and says why.
    }
  }
}

/**
 * Only a new owner may call this. Every process died with the old one, so a file that has changed since that owner's last
 * sign of life may hold a person's edits, and is not counted as the call's.
 */
export async function finishInterrupted(history: LiveHistory, folders: LiveFolders): Promise<void> {
  for (const call of history.open()) {
    const changedBefore = call.running_at + 2 * LIMITS.live_heartbeat_ms;
    const finish = (change: () => void): void => history.store.transaction(change);
    try {
      await storeAfter(history, folders.open(call.folder), call, { changedBefore, finish });
    } catch {
      // The folder may be on a disk that is not mounted. The next owner tries again.
    }
  }
}
