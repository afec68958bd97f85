// Makes one call of a regression case in a disposable station.
import { isUtf8 } from 'node:buffer';
import type { ProbeRequest } from '../../schemas/documents.js';
import type { Json } from '../../schemas/json.js';
import { isProcess } from '../../schemas/limits.js';
import { DisposableStation } from '../../station/disposable.js';
import type { CallEnd } from '../../station/execute.js';
import type { FileContent } from '../../station/ports/folders.js';
import { replacedIn, WORKSPACE } from '../../station/samples/sample.js';
import type { Station } from '../../station/station.js';
import { confirmingTimeouts } from '../../station/timeouts.js';
import type { Workspace } from '../../station/workspace/workspace.js';

type CaseCall = Omit<Extract<ProbeRequest, { do: 'invoke' }>, 'do'>;

/** `files` are the workspace's text files after the call. */
export type CaseResult = CallEnd & { sha256: string; files: Record<string, string> };

/** A path that ends in a slash is a folder. */
const filesIn = (texts: Record<string, string>): FileContent[] =>
  Object.entries(texts)
    .filter(([path]) => !path.endsWith('/'))
    .map(([path, text]) => ({ path, bytes: Buffer.from(text) }));

export class CaseStation {
  readonly station: DisposableStation;
  #answers: Record<string, Json[]> = {};

  constructor({ ports, artifacts }: Station) {
    const answer = (service: string): Json | undefined =>
      Object.hasOwn(this.#answers, service) ? this.#answers[service]?.shift() : undefined;
    this.station = new DisposableStation(ports, { artifacts, answer });
  }

  /** It throws if the call cannot start. */
  call(call: CaseCall, signal: AbortSignal): Promise<CaseResult> {
    const { allocations } = this.station;
    const once = (): Promise<CaseResult> =>
      allocations.withScratch(filesIn(call.files ?? {}), (workspace) =>
        allocations.withScratch(filesIn(call.state ?? {}), (state) => this.#call(call, workspace, state, signal)),
      );
    return confirmingTimeouts(once, ({ error }) => error);
  }

  async #call(
    { command, input = {}, files = {}, services = {} }: CaseCall,
    workspace: Workspace,
    state: Workspace,
    signal: AbortSignal,
  ): Promise<CaseResult> {
    const { station } = this;
    const serving = station.servingFor(command);
    workspace.setEmptyFolders(Object.keys(files).filter((path) => path.endsWith('/')));
    const root = isProcess(serving.manifest.runtime) ? station.keptCopies.pathOf(workspace.name) : undefined;
    const given = replacedIn({ input, services }, WORKSPACE, root ?? WORKSPACE);
    this.#answers = given.services;
    const request = { command, input: given.input, allocation: workspace.name, caller: 'probe', signal, state };
    const { sha256, output, error, fuel } = await station.invoker.start(serving, request, 'probe').ended;
    const left = workspace.list('').map((path) => [path, workspace.read(path)] as const);
    const texts = left.filter(([, bytes]) => isUtf8(bytes)).map(([path, bytes]) => [path, bytes.toString()] as const);
    return {
      sha256,
      output: root ? replacedIn(output, root, WORKSPACE) : output,
      error,
      files: Object.fromEntries(texts),
      fuel: fuel ?? 0,
    };
  }
}
