// K3. Every effect passes one broker, bound to its invocation's workspace. It checks the request and the
// current grant each time, and charges the call and byte budgets.
import { isUtf8 } from 'node:buffer';
import type { Capability } from '../../schemas/documents.js';
import { type Code, problemOf, StationError } from '../../schemas/errors.js';
import { parseExact, stringifyExact } from '../../schemas/exact-json.js';
import { type CallLimits, LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import { type CallEnd, parseJson } from '../execute.js';
import type { Directory } from '../ports/folders.js';
import type { Effect, EffectAnswer } from '../ports/runtime.js';
import type { SampleDraft } from '../samples/draft.js';
import type { Access, FileEffects, ProcessCall } from '../workspace/call-workspace.js';
import type { BoundWorkspace } from '../workspace/workspaces.js';
import type { Authority } from './authority.js';
import { type EffectRecord, Effects, type Journal, wasRefused } from './effects.js';
import { FileUses } from './file-uses.js';

/** An effect that lasts, such as a connection. Neither method throws. */
export interface OpenEffect {
  charge(bytes: number): void;
  end(failure?: Code): void;
}

/** The one workspace that a call can reach. */
export interface Files extends BoundWorkspace {
  invocation: string;
  caller: string;
  /** Whether the call's tool is pinned as read-only. */
  read_only: boolean;
  /** Whether the record lists the files that a process looked for in vain. */
  notes_misses: boolean;
}

type FileEffect = Exclude<Effect, { kind: 'call' }>;

const NEEDS: Record<FileEffect['kind'], Capability> = {
  read: 'workspace-read',
  list: 'workspace-read',
  write: 'workspace-write',
  remove: 'workspace-write',
};

const ENDED = new StationError('cancelled', 'the call has ended');

/** Narrowing ends a call with a refusal. A request or connection that was under way has happened all the same. */
const cutShortBy = (code: Code): Code => (wasRefused(code) ? 'cancelled' : code);

function targetOf(effect: Effect): string {
  if (effect.kind === 'call') return effect.service;
  return effect.kind === 'list' ? effect.prefix : effect.path;
}

export class Broker {
  readonly #ending = new AbortController();
  /** The service calls that are still running. */
  readonly #serving = new Map<AbortController, Promise<unknown>>();
  /** Checks on authority that a process or service is still using, and will not ask the broker for again. */
  readonly #checks = new Set<() => void>();
  readonly #effects: Effects;
  readonly #uses: FileUses;
  #directory: Directory | undefined;

  constructor(
    private readonly authority: Authority,
    limits: CallLimits,
    private readonly files: Files | null,
    private readonly journal: Journal,
    readonly sample?: SampleDraft,
  ) {
    this.#effects = new Effects(journal, limits, (error) => this.end(error));
    this.#uses = new FileUses(this.#effects);
  }

  /** The call must stop when this aborts. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  end(reason: unknown): void {
    this.#ending.abort(reason);
  }

  /** After a grant has changed: ends the call if a process or a service is using what it no longer has. */
  recheck(): void {
    try {
      for (const check of this.#checks) check();
    } catch (error) {
      this.end(error);
    }
  }

  /** Runs one call, which `cancel` may end early. Afterwards every effect is refused, and no service call still runs. */
  async during(cancel: AbortSignal | undefined, call: () => Promise<CallEnd>): Promise<CallEnd> {
    const onCancel = (): void => {
      const reason: unknown = cancel?.reason;
      this.end(
        reason instanceof StationError ? reason : new StationError('cancelled', 'the caller cancelled the call'),
      );
    };
    if (cancel?.aborted) onCancel();
    cancel?.addEventListener('abort', onCancel);
    try {
      const ending = await call();
      // A plugin may catch the effect that ended it and return before the runtime has stopped it.
      return this.signal.aborted ? { ...ending, output: null, error: problemOf(this.signal.reason) } : ending;
    } catch (error) {
      return { output: null, error: problemOf(error), fuel: 0 };
    } finally {
      cancel?.removeEventListener('abort', onCancel);
      this.end(ENDED);
      await this.stopServices();
    }
  }

  async stopServices(): Promise<void> {
    for (const stop of this.#serving.keys()) stop.abort(ENDED);
    await Promise.allSettled(this.#serving.values());
  }

  get access(): Access {
    return { read: this.authority.holds('workspace-read'), write: this.authority.holds('workspace-write') };
  }

  /** K5. Gives a process the workspace as a directory, for this call alone. A service that it calls works in the same one. */
  async inDirectory<Result>(signal: AbortSignal, work: (directory: Directory) => Promise<Result>): Promise<Result> {
    if (this.#directory) return work(this.#directory);
    const opened = this.#requireFiles().workspace.openDirectory(this.access, true);
    try {
      return await this.withFileAccess(signal, (call) =>
        opened.use(call, () => work((this.#directory = opened.directory)).finally(() => (this.#directory = undefined))),
      );
    } finally {
      await opened.release();
    }
  }

  /** For work in which a process has files. It cannot give them back, so the call ends if it loses any of its access. */
  withFileAccess<Result>(signal: AbortSignal, work: (call: ProcessCall) => Promise<Result>): Promise<Result> {
    const { invocation, caller, read_only, notes_misses } = this.#requireFiles();
    const held = [NEEDS.read, NEEDS.write].filter((capability) => this.authority.holds(capability));
    const effects = this.#effects;
    const call: ProcessCall = {
      invocation,
      caller,
      signal,
      read_only,
      notes_misses,
      observer: this.sample,
      requireWrite: () => this.#requireAccess('workspace-write'),
      note: (use, outcome) => this.#uses.note(use, outcome),
      journalFor: (uses, outcome) => effects.journalFor(() => uses.map((use) => this.#uses.lineFor(use, outcome))),
      maxBytes: () => effects.bytesLeft,
      charge: (bytes) => effects.charge(bytes),
      fail: (error) => this.end(StationError.from(problemOf(error))),
    };
    return this.whileChecking(
      () => this.#requireAccess(...held),
      () => work(call),
    );
  }

  /** Starts an effect that the broker does not carry out itself. Undefined if the call may have no more effects. */
  begin(target: string): OpenEffect | undefined {
    const record = this.#attempt(() => {
      this.#effects.count();
      const started = this.#effects.next('call', target);
      this.journal.commit([{ ...started, outcome: 'started' }]);
      return started;
    });
    if (!record) return undefined;
    return {
      charge: (bytes) => this.#attempt(() => this.#effects.charge(bytes, record)),
      end: (failure) => {
        const { aborted, reason } = this.signal;
        const outcome = aborted ? cutShortBy(failure ?? problemOf(reason).code) : (failure ?? 'done');
        this.journal.note({ ...record, outcome });
      },
    };
  }

  /** Records an effect that a process attempted and was refused. */
  noteRefusal(target: string, outcome: Code): void {
    this.#attempt(() => {
      this.#effects.count();
      this.journal.note({ ...this.#effects.next('call', target), outcome });
    });
  }

  /** For effects whose errors no plugin may catch, or none is there to: any error ends the call. */
  #attempt<Result>(work: () => Result): Result | undefined {
    try {
      return this.signal.aborted ? undefined : work();
    } catch (error) {
      this.end(StationError.from(problemOf(error)));
      return undefined;
    }
  }

  #requireAccess(...capabilities: Capability[]): void {
    this.authority.require(...capabilities);
    const narrowed = capabilities.length > 0 && this.#requireFiles().narrowed();
    if (narrowed) throw narrowed;
  }

  readonly perform = async (effect: Effect): Promise<EffectAnswer> => {
    this.signal.throwIfAborted();
    const record = this.#effects.next(effect.kind, targetOf(effect));
    try {
      this.#effects.count();
      if (effect.kind === 'call') return await this.#call(effect, record);
      return await this.#requireFiles().workspace.withFiles(this.signal, async (files) => {
        this.signal.throwIfAborted();
        this.#requireAccess(NEEDS[effect.kind]);
        const answer = await this.#touch(files, effect, record);
        this.sample?.performed(effect, answer);
        return answer;
      });
    } catch (error) {
      const found = problemOf(error);
      this.journal.note({ ...record, outcome: this.signal.aborted ? cutShortBy(found.code) : found.code });
      // A fault of the station, such as a full disk, ends the call, so that the plugin cannot catch it and carry on.
      if (!(error instanceof StationError)) this.end(StationError.from(found));
      throw StationError.from(found);
    }
  };

  async #touch(files: FileEffects, effect: FileEffect, record: EffectRecord): Promise<EffectAnswer> {
    const journal = this.#effects.journalFor(() => [record]);
    switch (effect.kind) {
      case 'read': {
        const bytes = files.read(effect.path);
        this.#effects.charge(bytes.length, record);
        if (!isUtf8(bytes)) throw new StationError('file_not_text', `${effect.path} is not UTF-8 text`);
        this.journal.note(record);
        return bytes.toString();
      }
      case 'list': {
        const paths = await files.list(effect.prefix);
        this.#effects.charge(Buffer.byteLength(paths.join('')), record);
        this.journal.note(record);
        return paths;
      }
      case 'write': {
        const bytes = Buffer.from(effect.text);
        this.#effects.charge(bytes.length, record);
        await files.write(effect.path, bytes, journal);
        return null;
      }
      case 'remove':
        await files.remove(effect.path, journal);
        return null;
    }
  }

  async #call({ request }: Extract<Effect, { kind: 'call' }>, record: EffectRecord): Promise<string> {
    const name = record.target;
    const service = this.authority.service(name);
    this.#effects.charge(Buffer.byteLength(request), record);
    const parsed = parseJson(request, 'request_invalid', `the request to ${name}`);
    const summary = service.summary(parsed);
    const start = (words: string): void => {
      record.target = clip(`${name} ${words}`.trim(), LIMITS.path_bytes);
      this.journal.commit([{ ...record, outcome: 'started' }]);
    };
    start(summary);

    const stop = new AbortController();
    const { signal } = stop;
    const onEnd = (): void => stop.abort(this.signal.reason);
    this.signal.addEventListener('abort', onEnd);
    let settingsCheck: ((settings: unknown) => void) | undefined;
    const recheck = (): void => {
      const { settings } = this.authority.service(name);
      settingsCheck?.(settings);
    };
    const context = {
      name,
      signal,
      max_bytes: this.#effects.bytesLeft,
      checkSettings(check: (settings: unknown) => void) {
        settingsCheck = check;
        recheck();
      },
      inDirectory: <Result>(work: (directory: Directory) => Promise<Result>) => this.inDirectory(signal, work),
      file: this.perform,
      noteRequest: (words: string) => {
        this.journal.note({ ...record });
        Object.assign(record, this.#effects.next('call', name));
        this.#attempt(() => start(words));
        signal.throwIfAborted();
      },
    };
    const answered = this.whileChecking(recheck, () => service.call(parsed, context));
    // The outcome is noted a few ticks after this settles, and `stopServices` must not return before that.
    this.#serving.set(
      stop,
      answered
        .finally(() => new Promise(setImmediate))
        .catch(() => {})
        .finally(() => this.#serving.delete(stop)),
    );
    answered.catch((error: unknown) => this.sample?.answered(name, summary, { error: problemOf(error) }));
    const answer = stringifyExact(await answered.finally(() => this.signal.removeEventListener('abort', onEnd)));
    this.sample?.answered(name, summary, { answer: parseExact(answer) }, answer.length);
    this.#effects.charge(Buffer.byteLength(answer), record);
    this.journal.note(record);
    return answer;
  }

  /** Ends the call if `check` throws, now or when a grant changes while `work` runs. */
  async whileChecking<Result>(check: () => void, work: () => Promise<Result>): Promise<Result> {
    check();
    this.#checks.add(check);
    return work().finally(() => this.#checks.delete(check));
  }

  #requireFiles(): Files {
    if (!this.files) throw new StationError('capability_denied', 'this call has no workspace');
    return this.files;
  }
}
