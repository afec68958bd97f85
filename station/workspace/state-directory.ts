// The `${state}` directory of one MCP server's process. Its files are no part of a call's record.
import { NO_RULES } from '../../schemas/path-rules.js';
import type { ProcessCall } from './call-workspace.js';
import { applyCapture, capture, isEmpty } from './capture.js';
import { type CopyDeps, touch } from './copy-directory.js';
import type { KeptCopy } from './kept-copies.js';
import { ProcessDirectory } from './process-directory.js';
import type { Workspace } from './workspace.js';

export class StateDirectory extends ProcessDirectory {
  readonly #copy: KeptCopy;
  #revision: string | undefined;

  /** The same `key` always gives the same path. Without `state`, what the server leaves is dropped. One call may save `maxBytes`. */
  constructor(
    private readonly deps: CopyDeps,
    key: string,
    private readonly state: Workspace | undefined,
    private readonly maxBytes: number,
  ) {
    const copy = deps.keptCopies.acquire(`state:${key}`);
    super(copy.folder, NO_RULES, { read: true, write: true }, false);
    this.#copy = copy;
  }

  /** Whether another process has saved the state since this directory's last call. */
  isBehind(): boolean {
    return this.#revision !== this.state?.revision();
  }

  /** Calls that share a state take turns. A call that is cut short saves nothing, since its files may be half written. */
  async use<Result>(given: ProcessCall, work: () => Promise<Result>): Promise<Result> {
    const { state, folder } = this;
    const call = { ...given, read_only: false, observer: undefined, requireWrite() {}, note() {} };
    const touched = new Set<string>();
    const brokered = (): Promise<Result> => this.brokering(call, (paths) => touch(touched, paths), work);
    if (!state) return this.#copy.clear().then(brokered);
    const exclusively = async (): Promise<Result> => {
      await this.#copy.catchUp(state);
      given.observer?.useState(state);
      try {
        const result = await brokered();
        const changes = await capture(state, folder, touched, { readable: true, maxBytes: this.maxBytes });
        if (!isEmpty(changes)) state.atomically(() => applyCapture(state, folder, changes));
        this.#copy.markCaptured(state, changes);
        this.#revision = state.revision();
        return result;
      } catch (error) {
        this.#copy.markUnknown();
        throw error;
      }
    };
    return this.deps.turns.run(state.name, exclusively, call.signal, call);
  }

  release(): Promise<void> {
    return this.deps.keptCopies.release(this.#copy);
  }
}
