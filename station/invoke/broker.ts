// K3. Every effect passes one broker, bound to its invocation's allocation. It checks the request and the
// current grant each time, and charges the call and byte budgets.
import { isUtf8 } from 'node:buffer';
import type { Capability } from '../../schemas/documents.js';
import { problemOf, StationError, type Code } from '../../schemas/errors.js';
import { LIMITS, type CallLimits } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import type { Effect, EffectAnswer, Service } from '../ports.js';
import type { Workspace } from '../workspace/workspace.js';
import { parseJson, type Ending } from './execute.js';

export interface EffectRecord {
  number: number;
  kind: Effect['kind'];
  /** The path, prefix or service. */
  target: string;
  bytes: number;
  /** `started` stays only where the call ended before its service answered. */
  outcome: 'started' | 'done' | Code;
}

/** Where effects are written down. */
export interface Journal {
  /** For what changes nothing: it may wait in memory until the next `commit` or the end of the call. */
  note(effect: EffectRecord): void;
  /** Durable on return, in one transaction with `change`. */
  commit(effect: EffectRecord, change?: () => void): void;
}

export interface Authority {
  /** Throws unless the caller holds `capability` at this moment. */
  require(capability: Capability): void;
  limits: CallLimits;
  workspace: Workspace | null;
  services: ReadonlyMap<string, Service>;
}

const NEEDS: Record<Effect['kind'], Capability> = {
  read: 'workspace-read',
  list: 'workspace-read',
  write: 'workspace-write',
  remove: 'workspace-write',
  call: 'service-call',
};

const ENDED = new StationError('cancelled', 'the call has ended');

function targetOf(effect: Effect): string {
  if (effect.kind === 'call') return effect.service;
  return effect.kind === 'list' ? effect.prefix : effect.path;
}

/** For a call that leaves no record of its own. */
export const NO_JOURNAL: Journal = { note: () => {}, commit: (_effect, change) => change?.() };

export class Broker {
  readonly #ending = new AbortController();
  #calls = 0;
  #bytes = 0;

  constructor(
    private readonly authority: Authority,
    private readonly journal: Journal,
  ) {}

  /** The call must stop when this aborts. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  end(reason: StationError): void {
    this.#ending.abort(reason);
  }

  /** Serves one call, which `cancel` may end early. Afterwards no effect passes, and services still at work stop. */
  async during(cancel: AbortSignal | undefined, call: () => Promise<Ending>): Promise<Ending> {
    const onCancel = (): void => {
      const reason: unknown = cancel?.reason;
      this.#ending.abort(
        reason instanceof StationError ? reason : new StationError('cancelled', 'the caller cancelled the call'),
      );
    };
    if (cancel?.aborted) onCancel();
    cancel?.addEventListener('abort', onCancel);
    try {
      const ending = await call();
      // A plugin may catch the effect that ended it and return before the runtime has stopped it.
      return this.signal.aborted ? { ...ending, output: null, error: problemOf(this.signal.reason) } : ending;
    } finally {
      cancel?.removeEventListener('abort', onCancel);
      this.#ending.abort(ENDED);
    }
  }

  readonly perform = async (effect: Effect): Promise<EffectAnswer> => {
    this.signal.throwIfAborted();
    const target = clip(targetOf(effect), LIMITS.path_bytes);
    const record: EffectRecord = { number: ++this.#calls, kind: effect.kind, target, bytes: 0, outcome: 'done' };
    try {
      const { host_calls } = this.authority.limits;
      if (this.#calls > host_calls) this.#exhausted(`the call made more than ${host_calls} effects`);
      this.authority.require(NEEDS[effect.kind]);
      return effect.kind === 'call' ? await this.#call(effect, record) : this.#touch(effect, record);
    } catch (error) {
      const found = problemOf(error);
      this.journal.note({ ...record, outcome: found.code });
      // A fault of the station's own, such as a full disk, is not for the plugin to catch and carry on from.
      if (!(error instanceof StationError)) this.#ending.abort(StationError.from(found));
      throw StationError.from(found);
    }
  };

  #touch(effect: Exclude<Effect, { kind: 'call' }>, record: EffectRecord): EffectAnswer {
    const { workspace } = this.authority;
    if (!workspace) throw new StationError('capability_denied', 'this call has no workspace');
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
        this.journal.commit(record, () => workspace.write(effect.path, bytes));
        return null;
      }
      case 'remove':
        this.journal.commit(record, () => workspace.remove(effect.path));
        return null;
    }
  }

  async #call({ service: name, request }: Extract<Effect, { kind: 'call' }>, record: EffectRecord): Promise<string> {
    const service = this.authority.services.get(name);
    if (!service) throw new StationError('service_unknown', `this call has no service named ${record.target}`);
    this.#charge(record, Buffer.byteLength(request));
    const parsed = parseJson(request, 'request_invalid', `the request to ${name}`);
    this.journal.commit({ ...record, outcome: 'started' });
    const answer = JSON.stringify(await service(parsed, this.signal));
    this.#charge(record, Buffer.byteLength(answer));
    this.journal.note(record);
    return answer;
  }

  #charge(record: EffectRecord, bytes: number): void {
    record.bytes += bytes;
    this.#bytes += bytes;
    const budget = this.authority.limits.bytes;
    if (this.#bytes > budget) this.#exhausted(`the call's effects moved more than ${budget} bytes`);
  }

  /** A spent budget ends the call, or a plugin could fill the record with refusals. */
  #exhausted(message: string): never {
    const error = new StationError('budget_exhausted', message);
    this.#ending.abort(error);
    throw error;
  }
}
