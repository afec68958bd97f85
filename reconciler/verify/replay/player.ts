// K12. Plays samples to one version of a plugin, in a disposable station of its own.
import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { sha256 } from '../../../schemas/digest.js';
import { type Problem, problemOf, StationError } from '../../../schemas/errors.js';
import { foldersAbove } from '../../../schemas/folders.js';
import type { Json, JsonObject } from '../../../schemas/json.js';
import { isProcess } from '../../../schemas/limits.js';
import { DisposableStation } from '../../../station/disposable.js';
import type { EffectRecord } from '../../../station/invoke/effects.js';
import { NO_CLIENT } from '../../../station/invoke/server-channel.js';
import type { FileContent } from '../../../station/ports/folders.js';
import type { ClientChannel } from '../../../station/ports/mcp.js';
import type { Serving } from '../../../station/registry/registry.js';
import { CLIENT, replacedIn, type Sample, WORKSPACE } from '../../../station/samples/sample.js';
import type { Station } from '../../../station/station.js';
import { confirmingTimeouts } from '../../../station/timeouts.js';
import type { Workspace } from '../../../station/workspace/workspace.js';
import { Answers, type Request } from './answers.js';

export interface SampledCall extends Sample {
  invocation: string;
  command: string;
  failed: boolean;
}

/** What one version made of one sample. */
export interface Played {
  output: Json;
  error: Problem | null;
  effects: EffectRecord[];
  requests: Request[];
  /** Whether it asked for something to which no sample has the answer. */
  unanswered: boolean;
  /** The digest of each file that it wrote. */
  written: Record<string, string | null>;
  /** The empty folders that it made, of which a call has no record. */
  made_folders: string[];
  /** An MCP server's `${state}`: the digest of each file afterwards, and its bytes before and after. */
  state: { files: Record<string, string>; before: number; after: number };
}

const sizeOf = (state: Workspace): number => [...state.versions().values()].reduce((sum, { size }) => sum + size, 0);

const contentsOf = (files: Sample['files']): FileContent[] =>
  files.map(([path, contents]) => ({ path, bytes: Buffer.from(contents ?? '', 'base64') }));

/** Changes only what differs, so that a server whose state is already the right one need not start again. */
function fill(workspace: Workspace, files: FileContent[], folders: string[]): void {
  const [held, wanted] = [workspace.versions(), new Set(files.map(({ path }) => path))];
  const parents = new Set([...wanted, ...folders].map((path) => posix.dirname(path)));
  workspace.atomically(() => {
    for (const path of held.keys()) if (!wanted.has(path)) workspace.remove(path);
    for (const { path, bytes } of files) if (held.get(path)?.sha256 !== sha256(bytes)) workspace.write(path, bytes);
    workspace.setEmptyFolders(folders.filter((path) => !parents.has(path)));
  });
}

export class Player {
  readonly #station: DisposableStation;
  readonly #workspace: Workspace;
  readonly #state: Workspace;
  #answers: Answers | undefined;

  /** `calls` are all that it may be asked to play. */
  constructor(
    parent: Station,
    private readonly subject: Pick<Serving, 'manifest' | 'grant'>,
    private readonly calls: SampledCall[],
  ) {
    const answer = (service: string, request: Json): Json | undefined => this.#answers?.to(service, request);
    const station = (this.#station = new DisposableStation(parent.ports, { artifacts: parent.artifacts, answer }));
    // The gate has admitted both versions already.
    station.serve(subject.manifest, subject.grant, { api_version: 1, commands: [] });
    // Copies on disk are named after their allocations, and lie beside those of the real station.
    const open = (name = randomUUID()): Workspace => (station.allocations.reset(name), station.allocations.open(name));
    [this.#workspace, this.#state] = [open(), open()];
  }

  /** A server runs on for `linger_ms` after its answer, since it may act without waiting for the result. */
  async play(call: SampledCall, linger_ms: number, signal: AbortSignal): Promise<Played> {
    const once = (): Promise<Played> =>
      this.#play(call, linger_ms, signal).catch((error: unknown) => {
        if (!(error instanceof StationError)) throw error;
        return {
          output: null,
          error: problemOf(error),
          effects: [],
          requests: [],
          unanswered: false,
          written: {},
          made_folders: [],
          state: { files: {}, before: 0, after: 0 },
        };
      });
    const played = await confirmingTimeouts(once, ({ error }) => error);
    signal.throwIfAborted();
    return played;
  }

  close(): Promise<void> {
    return this.#station.close();
  }

  async #play(call: SampledCall, linger_ms: number, signal: AbortSignal): Promise<Played> {
    const [station, workspace, state] = [this.#station, this.#workspace, this.#state];
    const { command, lists, features } = call;
    fill(workspace, contentsOf(call.files), call.folders);
    fill(state, contentsOf(call.state), []);
    const before = sizeOf(state);
    const there = new Set([...call.folders, ...call.files.flatMap(([path]) => foldersAbove(path))]);
    // A plugin that is no process names its files from the top of the workspace.
    const root = isProcess(this.subject.manifest.runtime) ? station.keptCopies.pathOf(workspace.name) : undefined;
    const { input, exchanges } = replacedIn({ input: call.input, exchanges: call.exchanges }, WORKSPACE, root ?? '.');
    const answers = (this.#answers = new Answers(exchanges, this.calls));
    const client: ClientChannel = {
      ...NO_CLIENT,
      features,
      request: async (asked) =>
        (answers.to(CLIENT, { ...asked.params, method: asked.method }) as JsonObject | undefined) ??
        NO_CLIENT.request(asked),
    };
    const request = { command, input, allocation: workspace.name, caller: 'replay', signal, client, lists };
    const { id, output, error } = await station.invoker.start(
      station.servingFor(command),
      { ...request, state, replay: { linger_ms } },
      'probe',
    ).ended;
    // Changes to folders are compared as `made_folders`.
    const effects = (station.records.get(id)?.effects ?? []).filter(
      ({ kind, target, outcome }) =>
        !(['write', 'remove'].includes(kind) && outcome === 'done' && target.endsWith('/')),
    );
    const writes = effects.filter(({ kind, outcome }) => kind === 'write' && outcome === 'done');
    const texts = { output, requests: answers.requests };
    return {
      ...(root ? replacedIn(texts, root, WORKSPACE) : texts),
      error,
      effects,
      unanswered: answers.lacked,
      made_folders: workspace.emptyFolders().filter((path) => !there.has(path)),
      state: {
        files: Object.fromEntries([...state.versions()].map(([path, version]) => [path, version.sha256])),
        before,
        after: sizeOf(state),
      },
      written: Object.fromEntries(
        writes.map(({ target }) => [target, workspace.version(posix.normalize(target))?.sha256 ?? null]),
      ),
    };
  }
}
