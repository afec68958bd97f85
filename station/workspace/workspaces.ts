// Decides where a call works, and what is hidden and protected there.
import { LRUCache } from 'lru-cache';
import type { Environment } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { NO_RULES, PathRules } from '../../schemas/path-rules.js';
import { isLive, isStricter, listsOf, type PathLists, settingsOf } from '../../schemas/workspace-policy.js';
import type { LiveFolder, LiveFolders } from '../ports.js';
import type { CallWorkspace } from './call-workspace.js';
import { type CopyDeps, CopyDirectory } from './copy-directory.js';
import { CopyWorkspace } from './copy-workspace.js';
import type { LiveHistory } from './live-history.js';
import { liveLists } from './live-rules.js';
import { liveName, LiveWorkspace } from './live-workspace.js';
import type { ProcessDirectory } from './process-directory.js';
import type { SecretFiles } from './secret-files.js';

/** Where a caller wants its calls to work. */
export interface WorkspaceRequest {
  allocation: string;
  /** The environment whose tool, hook or tool gate is called, as the caller resolved it. */
  environment?: Environment;
  /** The caller's folder. It takes the allocation's place if the environment is live. */
  folder?: string;
}

export interface BoundWorkspace {
  workspace: CallWorkspace;
  /** Why the call may no longer use its files, if the environment has narrowed since (R4). */
  narrowed: () => StationError | undefined;
}

interface WorkspacesDeps extends CopyDeps {
  environments: { get(id: string): Environment | undefined };
  liveHistory: LiveHistory;
  secretFiles: SecretFiles;
  ports: { liveFolders?: LiveFolders };
}

export class Workspaces {
  /** Compiling patterns takes longer than a call does. */
  readonly #rules = new LRUCache<string, PathRules>({ max: LIMITS.live_folders });
  readonly #liveRules = new LRUCache<string, PathRules>({
    max: LIMITS.live_folders,
    ttl: LIMITS.live_links_ms,
    ttlResolution: 0,
  });

  constructor(private readonly deps: WorkspacesDeps) {}

  /** The folder in which calls work at this moment. Undefined if they work in the allocation. */
  liveFolder(
    request: Omit<WorkspaceRequest, 'allocation'>,
    environment = this.#environment(request),
  ): LiveFolder | undefined {
    const { folder } = request;
    return folder !== undefined && environment && isLive(environment)
      ? this.deps.ports.liveFolders?.open(folder)
      : undefined;
  }

  nameOf(request: WorkspaceRequest): string {
    const folder = this.liveFolder(request);
    return folder ? liveName(folder) : request.allocation;
  }

  open(request: WorkspaceRequest, invocation: string): BoundWorkspace {
    const environment = this.#environment(request);
    const folder = this.liveFolder(request, environment);
    // A run outlasts its environment.
    const rules = this.#rulesOf(environment ?? request.environment, folder);
    const empty = (): ProcessDirectory =>
      new CopyDirectory(this.deps, 'default', NO_RULES, { read: false, write: false }, false);
    const workspace = folder
      ? new LiveWorkspace(this.deps.liveHistory, folder, rules, invocation, empty)
      : new CopyWorkspace(this.deps, request.allocation, rules);
    const narrowed = (): StationError | undefined => {
      const now = this.#environment(request);
      if (folder && !(now && isLive(now)))
        return new StationError(
          'capability_denied',
          `the environment ${environment?.id} no longer works in live folders`,
        );
      const current = this.#rulesOf(now, folder);
      if (current === rules || !isStricter(current.lists, rules.lists)) return undefined;
      return new StationError('capability_denied', `the environment ${now?.id} now hides or protects more files`, {
        hint: 'call again',
      });
    };
    return { workspace, narrowed };
  }

  /** As it serves now. */
  #environment({ environment }: Pick<WorkspaceRequest, 'environment'>): Environment | undefined {
    return environment && this.deps.environments.get(environment.id);
  }

  #rulesOf(environment: Environment | undefined, folder: LiveFolder | undefined): PathRules {
    const { secretFiles, ports } = this.deps;
    const settings = environment ? settingsOf(environment) : [];
    if (!folder || !ports.liveFolders) return this.#compiled(JSON.stringify(settings), () => listsOf(settings));
    const secrets = secretFiles.all();
    const key = JSON.stringify([folder.path, folder.identity, settings, secrets]);
    const known = this.#liveRules.get(key);
    if (known) return known;
    const lists = liveLists(ports.liveFolders, folder, settings, secrets);
    const rules = this.#compiled(JSON.stringify(lists), () => lists);
    this.#liveRules.set(key, rules);
    return rules;
  }

  #compiled(key: string, lists: () => PathLists): PathRules {
    const rules = this.#rules.get(key) ?? new PathRules(lists());
    this.#rules.set(key, rules);
    return rules;
  }
}
