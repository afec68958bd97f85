// Gathers a sample while its call runs. Nothing here can fail the call: what cannot be read is left out.
import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { foldersAbove, pathBelow } from '../../schemas/folders.js';
import type { Json } from '../../schemas/json.js';
import { LIMITS } from '../../schemas/limits.js';
import type { PathRules } from '../../schemas/path-rules.js';
import type { Folder, FolderEntry } from '../ports/folders.js';
import type { StreamedAnswer } from '../ports/network.js';
import type { Effect, EffectAnswer } from '../ports/runtime.js';
import type { FileObserver } from '../workspace/call-workspace.js';
import { pathFault } from '../workspace/paths.js';
import type { Workspace } from '../workspace/workspace.js';
import { type Exchange, replacedIn, type Reply, type Sample, WORKSPACE } from './sample.js';

function ignoringFailure(work: () => void): void {
  try {
    work();
  } catch {
    // A live folder changes under the station's hands, and may hold names that are not UTF-8.
  }
}

export class SampleDraft implements FileObserver {
  readonly #files = new Map<string, Buffer | null>();
  readonly #folders = new Set<string>();
  /** The paths whose state before the call is known, also where nothing was there. */
  readonly #known = new Set<string>();
  readonly #exchanges: (() => Exchange)[] = [];
  #state: Sample['state'] = [];
  #bytes = 0;

  /** `root` is the path of a live folder. */
  constructor(
    private readonly given: Pick<Sample, 'input' | 'features'>,
    private readonly rules: PathRules,
    private root: string | undefined,
  ) {}

  /** A process can see that a file is there without opening it. So the names nearest to the top are kept, as far as they are no secret. */
  enter(folder: Folder, readable: boolean): void {
    this.root = folder.path;
    if (!readable) return;
    ignoringFailure(() => {
      let seen = 0;
      for (const [path, entry] of folder.below('')) {
        if (++seen > LIMITS.sample_surroundings) break;
        if (!path.includes('/') || !this.rules.hides(posix.dirname(path), 'folder')) this.#name(path, entry.type);
      }
    });
  }

  beforeUse(folder: Folder, path: string, lists: boolean): void {
    if (!this.#fits(0)) return;
    ignoringFailure(() => {
      for (const above of foldersAbove(path))
        if (!this.#folders.has(above)) this.#name(above, folder.entry(above)?.type);
      const entry = folder.entry(path);
      if (entry?.type === 'file' && !this.#known.has(path) && this.#fits(entry.size))
        this.#keep(path, folder.bytes(path));
      this.#name(path, entry?.type);
      this.#known.add(path);
      for (const name of lists ? folder.names(path) : []) {
        if (!this.#fits(0)) break;
        this.#name(posix.join(path, name), folder.entry(posix.join(path, name))?.type);
      }
    });
  }

  useState(state: Workspace): void {
    const versions = [...state.versions()];
    if (!this.#fits(versions.reduce((sum, [path, { size }]) => sum + path.length + size, 0))) return;
    this.#state = versions.map(([path]) => [path, state.read(path).toString('base64')]);
  }

  /** A file effect of a Wasm or JavaScript plugin that has succeeded. */
  performed(effect: Exclude<Effect, { kind: 'call' }>, answer: EffectAnswer): void {
    if (effect.kind === 'list') return [answer ?? []].flat().forEach((path) => this.#name(path, 'file'));
    const path = posix.normalize((this.root && pathBelow(this.root, effect.path)) ?? effect.path);
    const bytes = effect.kind === 'read' && !this.#known.has(path) ? Buffer.from(String(answer)) : undefined;
    if (bytes && this.#fits(bytes.length)) this.#keep(path, bytes);
    if (effect.kind === 'remove') this.#name(path, 'file');
    this.#known.add(path);
  }

  answered(service: string, summary: string, reply: Reply, bytes = 0): void {
    if (this.#fits(summary.length + bytes)) this.#exchanges.push(() => ({ service, summary, ...reply }));
  }

  /** Gives the function that takes each part of the body. `scrub` takes out the secrets that the server holds itself. */
  streamed(
    service: string,
    summary: string,
    { status, headers }: StreamedAnswer,
    scrub: (text: string) => string,
  ): (chunk: Buffer) => void {
    const chunks: Buffer[] = [];
    const shown = Object.entries(headers)
      .filter(([name]) => !name.startsWith('set-cookie'))
      .map(([name, values]) => [name, scrub([values].flat().join(', '))] as const);
    const answer = (): Json => {
      const body = Buffer.from(scrub(Buffer.concat(chunks).toString('latin1')), 'latin1');
      const head = { status, headers: Object.fromEntries(shown) };
      return isUtf8(body) ? { ...head, body: body.toString() } : { ...head, base64: body.toString('base64') };
    };
    if (this.#fits(shown.flat().join('').length)) this.#exchanges.push(() => ({ service, summary, answer: answer() }));
    return (chunk) => {
      if (this.#fits(chunk.length)) chunks.push(chunk);
    };
  }

  /** Undefined if the call was given more than a sample may hold. */
  finish(inputBytes: number): Sample | undefined {
    if (!this.#fits(inputBytes)) return undefined;
    const { input, features } = this.given;
    const texts = { input, exchanges: this.#exchanges.map((exchange) => exchange()) };
    return {
      ...(this.root ? replacedIn(texts, this.root, WORKSPACE) : texts),
      root: this.root,
      files: [...this.#files].map(([path, bytes]) => [path, bytes?.toString('base64') ?? null]),
      folders: [...this.#folders],
      state: this.#state,
      lists: this.rules.lists,
      features,
    };
  }

  #fits(more: number): boolean {
    return (this.#bytes += more) <= LIMITS.sample_bytes && this.#files.size + this.#folders.size <= LIMITS.sample_names;
  }

  #keep(path: string, bytes: Buffer): void {
    if (!pathFault(path)) this.#files.set(path, bytes);
  }

  /** An allocation, in which samples are played, holds no link. */
  #name(path: string, type: FolderEntry['type'] | undefined): void {
    if (this.#known.has(path) || this.#files.has(path) || pathFault(path) || !this.#fits(0)) return;
    if (type === 'folder' && path !== '') this.#folders.add(path);
    else if (type === 'file') this.#files.set(path, null);
  }
}
