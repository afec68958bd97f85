// K3. Every effect passes one broker, bound to its invocation's allocation. It checks the request and the
// current grant each time, and charges the call and byte budgets.
import { isUtf8 } from 'node:buffer';
import type { Capability } from '../../schemas/documents.js';
import { type Code, problemOf, StationError } from '../../schemas/errors.js';
import { stringifyExact } from '../../schemas/exact-json.js';
import { type CallLimits, LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import { type CallEnd, parseJson } from '../execute.js';
import type { Directory, Effect, EffectAnswer } from '../ports.js';
import type { Capture } from '../workspace/capture.js';
import type { KeptCopy } from '../workspace/kept-copy.js';
import type { DirectoryAccess, Materializations } from '../workspace/materializations.js';
import type { Workspace } from '../workspace/workspace.js';
import type { Authority } from './authority.js';

export interface EffectRecord {
  number: number;
  kind: Effect['kind'];
  /** The path or prefix, or the service and a few words on the request. */
  target: string;
  bytes: number;
  /** `started` stays only where the station died before the service answered. */
  outcome: 'started' | 'done' | Code;
}

/** An effect that lasts, such as a connection. Neither method throws. */
export interface OpenEffect {
  charge(bytes: number): void;
  end(failure?: Code): void;
}

/** Where effects are written down. */
export interface Journal {
  /** For what changes nothing: it may wait in memory until the next `commit` or the end of the call. */
  note(effect: EffectRecord): void;
  /** Durable on return, in one transaction with `change`. */
  commit(effects: EffectRecord[], change?: () => void): void;
}

/** For a call that leaves no record of its own. */
export const NO_JOURNAL: Journal = { note: () => {}, commit: (_effects, change) => change?.() };

/** The one allocation that a call can reach. */
export interface Files {
  workspace: Workspace;
  materializations: Materializations;
}

type FileEffect = Exclude<Effect, { kind: 'call' }>;

const NEEDS: Record<FileEffect['kind'], Capability> = {
  read: 'workspace-read',
  list: 'workspace-read',
  write: 'workspace-write',
  remove: 'workspace-write',
};

const ENDED = new StationError('cancelled', 'the call has ended');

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
  #directory: Directory | undefined;
  #effects = 0;
  #calls = 0;
  #bytes = 0;

  constructor(
    private readonly authority: Authority,
    private readonly limits: CallLimits,
    private readonly files: Files | null,
    private readonly journal: Journal,
  ) {}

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

  /** K5. Gives a process a copy of the allocation as a directory. A service that it calls works in the same copy. */
  async inDirectory<Result>(signal: AbortSignal, work: (directory: Directory) => Promise<Result>): Promise<Result> {
    if (this.#directory) return work(this.#directory);
    const { workspace, materializations } = this.#requireFiles();
    return this.#withAccess(signal, (access) =>
      materializations.withCopy(workspace, access, (directory) =>
        work((this.#directory = directory)).finally(() => (this.#directory = undefined)),
      ),
    );
  }

  /** As `inDirectory`, for an MCP server, which keeps its copy between calls. */
  async inKeptCopy<Result>(copy: KeptCopy, work: (directory: Directory) => Promise<Result>): Promise<Result> {
    const { workspace, materializations } = this.#requireFiles();
    return this.#withAccess(this.signal, (access) => materializations.withKeptCopy(workspace, copy, access, work));
  }

  /** Starts an effect that the broker does not carry out itself. Undefined if the call may have no more effects. */
  begin(target: string): OpenEffect | undefined {
    const record = this.#attempt(() => {
      this.#count();
      const started = this.#record('call', target, 0);
      this.journal.commit([{ ...started, outcome: 'started' }]);
      return started;
    });
    if (!record) return undefined;
    return {
      charge: (bytes) => this.#attempt(() => this.#charge(record, bytes)),
      end: (failure) => {
        const cut = this.signal.aborted ? problemOf(this.signal.reason).code : undefined;
        this.journal.note({ ...record, outcome: failure ?? cut ?? 'done' });
      },
    };
  }

  /** Records an effect that a process attempted and was refused. */
  noteRefusal(target: string, outcome: Code): void {
    this.#attempt(() => {
      this.#count();
      this.journal.note({ ...this.#record('call', target, 0), outcome });
    });
  }

  /** For effects of a process, where nobody is there to catch an error: any error ends the call. */
  #attempt<Result>(work: () => Result): Result | undefined {
    try {
      return this.signal.aborted ? undefined : work();
    } catch (error) {
      this.end(StationError.from(problemOf(error)));
      return undefined;
    }
  }

  #withAccess<Result>(signal: AbortSignal, work: (access: DirectoryAccess) => Promise<Result>): Promise<Result> {
    const held = (['workspace-read', 'workspace-write'] as const).filter((capability) =>
      this.authority.holds(capability),
    );
    const access = {
      read: held.includes('workspace-read'),
      write: held.includes('workspace-write'),
      signal,
      maxBytes: () => this.limits.bytes - this.#bytes,
      commit: (changes: Capture, apply: () => void) => this.journal.commit(this.#recordsOf(changes), apply),
    };
    return this.whileChecking(
      () => this.authority.require(...held),
      () => work(access),
    );
  }

  readonly perform = async (effect: Effect): Promise<EffectAnswer> => {
    this.signal.throwIfAborted();
    const record = this.#record(effect.kind, targetOf(effect), 0);
    try {
      this.#count();
      if (effect.kind === 'call') return await this.#call(effect, record);
      const { workspace, materializations } = this.#requireFiles();
      return await materializations.inTurn(workspace.name, this.signal, () => {
        this.signal.throwIfAborted();
        this.authority.require(NEEDS[effect.kind]);
        materializations.requireUnfenced(workspace.name);
        return this.#touch(workspace, effect, record);
      });
    } catch (error) {
      const found = problemOf(error);
      this.journal.note({ ...record, outcome: found.code });
      // A fault of the station, such as a full disk, ends the call, so that the plugin cannot catch it and carry on.
      if (!(error instanceof StationError)) this.end(StationError.from(found));
      throw StationError.from(found);
    }
  };

  #touch(workspace: Workspace, effect: FileEffect, record: EffectRecord): EffectAnswer {
    switch (effect.kind) {
      case 'read': {
        const bytes = workspace.read(effect.path);
        this.#charge(record, bytes.length);
        if (!isUtf8(bytes)) throw new StationError('file_not_text', `${effect.path} is not UTF-8 text`);
        this.journal.note(record);
        return bytes.toString();
      }
      case 'list': {
        const paths = workspace.list(effect.prefix);
        this.#charge(record, Buffer.byteLength(paths.join('')));
        this.journal.note(record);
        return paths;
      }
      case 'write': {
        const bytes = Buffer.from(effect.text);
        this.#charge(record, bytes.length);
        this.journal.commit([record], () => workspace.write(effect.path, bytes));
        return null;
      }
      case 'remove':
        this.journal.commit([record], () => workspace.remove(effect.path));
        return null;
    }
  }

  async #call({ request }: Extract<Effect, { kind: 'call' }>, record: EffectRecord): Promise<string> {
    const name = record.target;
    const service = this.authority.service(name);
    this.#charge(record, Buffer.byteLength(request));
    const parsed = parseJson(request, 'request_invalid', `the request to ${name}`);
    record.target = clip(`${name} ${service.summary(parsed)}`.trim(), LIMITS.path_bytes);
    this.journal.commit([{ ...record, outcome: 'started' }]);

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
      max_bytes: this.limits.bytes - this.#bytes,
      checkSettings(check: (settings: unknown) => void) {
        settingsCheck = check;
        recheck();
      },
      inDirectory: <Result>(work: (directory: Directory) => Promise<Result>) => this.inDirectory(signal, work),
      file: this.perform,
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
    const answer = stringifyExact(await answered.finally(() => this.signal.removeEventListener('abort', onEnd)));
    this.#charge(record, Buffer.byteLength(answer));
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

  #record(kind: Effect['kind'], target: string, bytes: number): EffectRecord {
    return { number: ++this.#effects, kind, target: clip(target, LIMITS.path_bytes), bytes, outcome: 'done' };
  }

  #recordsOf({ written, removed }: Capture): EffectRecord[] {
    for (const { bytes } of written) this.#bytes += bytes.length;
    return [
      ...removed.map((path) => this.#record('remove', path, 0)),
      ...written.map(({ path, bytes }) => this.#record('write', path, bytes.length)),
    ];
  }

  #count(): void {
    if (++this.#calls > this.limits.host_calls)
      this.#exhausted(`the call made more than ${this.limits.host_calls} effects`);
  }

  #charge(record: EffectRecord, bytes: number): void {
    record.bytes += bytes;
    this.#bytes += bytes;
    if (this.#bytes > this.limits.bytes)
      this.#exhausted(`the call's effects moved more than ${this.limits.bytes} bytes`);
  }

  /** A spent budget ends the call, or a plugin could fill the record with refusals. */
  #exhausted(message: string): never {
    const error = new StationError('budget_exhausted', message);
    this.end(error);
    throw error;
  }
}
