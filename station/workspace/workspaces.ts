// Decides where a call works, and what is hidden and protected there.
import { LRUCache } from 'lru-cache';
import type { Environment } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { NO_RULES, PathRules } from '../../schemas/path-rules.js';
import { isLive, isStricter, listsOf, type PathLists, settingsOf } from '../../schemas/workspace-policy.js';
import type { LiveFolder, LiveFolders } from '../ports/folders.js';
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
  /** For a replayed call: what was hidden and protected when it was live. */
  lists?: PathLists;
}

type FolderRequest = Omit<WorkspaceRequest, 'allocation'>;

export interface BoundWorkspace {
  workspace: CallWorkspace;
  /** Why the call may no longer use its files, if the environment has narrowed since (R4). */
  narrowed: () => StationError | undefined;
}

interface WorkspacesDeps extends CopyDeps {
  environments: { get(id: string): Environment | undefined; all(): Map<string, Environment> };
  liveHistory: LiveHistory;
  secretFiles: SecretFiles;
  ports: { liveFolders?: LiveFolders };
}

const hasRules = (environment: Environment | undefined): boolean =>
  environment !== undefined && settingsOf(environment).length > 0;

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
  liveFolder(request: FolderRequest): LiveFolder | undefined {
    const environment = this.#environment(request);
    return environment && isLive(environment) ? this.#folder(request, environment) : undefined;
  }

  nameOf(request: WorkspaceRequest): string {
    const folder = this.liveFolder(request);
    return folder ? liveName(folder) : request.allocation;
  }

  /**
   * Tells which of the folder's files a copy must leave out: those that only the folder shows to be hidden, such as a link's
   * target. A copy has no links, and may come to belong to another folder. One that is made for no one environment may be used by any.
   */
  hiddenByFolder(request: FolderRequest): (path: string, links: number) => boolean {
    const users = request.environment ? [this.#environment(request)] : [...this.deps.environments.all().values()];
    const tests = users.flatMap((environment) => {
      const folder = this.#folder(request, environment);
      if (!folder) return [];
      const [rules, listed] = [this.#rulesOf(environment, folder), this.#rulesOf(environment, undefined)];
      return (path: string, links: number): boolean =>
        (links > 1 && folder.hasHiddenName(path, rules)) || (rules.hides(path, 'file') && !listed.hides(path, 'file'));
    });
    return (path, links) => tests.some((hides) => hides(path, links));
  }

  open(request: WorkspaceRequest, invocation: string): BoundWorkspace {
    const { lists } = request;
    if (lists) {
      const rules = this.#compiled(JSON.stringify(lists), () => lists);
      return { workspace: new CopyWorkspace(this.deps, request.allocation, rules), narrowed: () => undefined };
    }
    const serving = this.#environment(request);
    // A run outlasts its environment.
    const environment = serving ?? request.environment;
    const inLiveFolder = request.folder !== undefined && serving !== undefined && isLive(serving);
    const source =
      inLiveFolder || !hasRules(environment) ? undefined : this.deps.allocations.directoryOf(request.allocation);
    const folder = this.#folder({ folder: source ?? request.folder }, environment);
    const rules = this.#rulesOf(environment, folder);
    const empty = (): ProcessDirectory =>
      new CopyDirectory(this.deps, 'default', NO_RULES, { read: false, write: false }, false);
    const workspace =
      folder && inLiveFolder
        ? new LiveWorkspace(this.deps.liveHistory, folder, rules, invocation, empty)
        : new CopyWorkspace(this.deps, request.allocation, rules);
    const narrowed = (): StationError | undefined => {
      const now = this.#environment(request);
      if (workspace.isLiveFolder && !(now && isLive(now)))
        return new StationError(
          'capability_denied',
          `the environment ${environment?.id} no longer works in live folders`,
        );
      const current = this.#rulesOf(now, folder);
      if (current === rules || !isStricter(current.lists, rules.lists)) return undefined;
      return new StationError('capability_denied', 'more files are hidden or protected than when the call began', {
        hint: 'call again',
      });
    };
    return { workspace, narrowed };
  }

  /** The caller's folder, if the environment has rules. They depend on what lies there, also for a copy of it. */
  #folder({ folder }: FolderRequest, environment: Environment | undefined): LiveFolder | undefined {
    return folder !== undefined && hasRules(environment) ? this.deps.ports.liveFolders?.open(folder) : undefined;
  }

  /** As it serves now. */
  #environment({ environment }: FolderRequest): Environment | undefined {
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
