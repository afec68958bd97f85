// An allocation, as one call reaches it.
import type { PathRules } from '../../schemas/path-rules.js';
import type { Access, CallWorkspace, FileEffects } from './call-workspace.js';
import { type CopyDeps, CopyDirectory } from './copy-directory.js';
import { workspacePath } from './paths.js';
import type { ProcessDirectory } from './process-directory.js';
import { requireUnprotected, requireVisible } from './refusals.js';
import type { Workspace } from './workspace.js';

function effectsOn(workspace: Workspace, rules: PathRules): FileEffects {
  return {
    read(path) {
      requireVisible(rules, workspacePath(path), 'file');
      return workspace.read(path);
    },
    list: (prefix) => workspace.list(prefix).filter((path) => !rules.hides(path, 'file')),
    write(path, bytes, journal) {
      requireUnprotected(rules, workspacePath(path), 'file');
      journal.commit(() => workspace.write(path, bytes));
    },
    remove(path, journal) {
      requireUnprotected(rules, workspacePath(path), 'file');
      journal.commit(() => workspace.remove(path));
    },
  };
}

export class CopyWorkspace implements CallWorkspace {
  readonly isLiveFolder = false;
  readonly #workspace: Workspace;

  constructor(
    private readonly deps: CopyDeps,
    readonly name: string,
    readonly rules: PathRules,
  ) {
    this.#workspace = deps.allocations.open(name);
    deps.materializations.requireUnfenced(name);
  }

  withFiles<Result>(signal: AbortSignal, work: (files: FileEffects) => Promise<Result>): Promise<Result> {
    const unlessFenced = (): Promise<Result> => {
      this.deps.materializations.requireUnfenced(this.name);
      return work(effectsOn(this.#workspace, this.rules));
    };
    return this.deps.turns.run(this.name, unlessFenced, signal);
  }

  openDirectory(access: Access, oneCall: boolean): ProcessDirectory {
    return new CopyDirectory(this.deps, this.name, this.rules, access, oneCall);
  }

  isCurrent(directory: ProcessDirectory): boolean {
    return directory instanceof CopyDirectory && !directory.copy.fenced && directory.rules.equals(this.rules);
  }
}
