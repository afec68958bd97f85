// Serves the builder's tools, within what its Service and its contract allow.
import { isUtf8 } from 'node:buffer';
import { join } from 'node:path';
import type { GitSource } from '../../adapters/git/source.js';
import { History } from '../../reconciler/ledger/history.js';
import type { Config } from '../../reconciler/load/config.js';
import { Loader } from '../../reconciler/load/load.js';
import type { Tree } from '../../reconciler/ports.js';
import type { BuilderRequest, BuilderService } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { isBuilderRequest } from '../../schemas/generated/validators.js';
import type { Json } from '../../schemas/json.js';
import { violationText } from '../../schemas/violation.js';
import type { ServiceContext, SettingsCheck } from '../../station/ports/services.js';
import { Registry } from '../../station/registry/registry.js';
import { workspacePath } from '../../station/workspace/paths.js';
import { sourceOf } from '../home/remote.js';
import { build } from './build.js';
import { BASES, candidateOf, checkout, loadValid, type PluginEdit, probe, provisionalGrant } from './candidate.js';
import { withheldFor } from './contract.js';
import { type BuilderFiles, openBuilderFiles } from './files.js';
import { type BuilderDeps, freeze } from './freeze.js';
import { historyOf, reportsOn } from './reports.js';
import { denied, type Scope, scopeOf } from './scope.js';

function needed<Key extends keyof BuilderRequest>(request: BuilderRequest, key: Key): NonNullable<BuilderRequest[Key]> {
  const value = request[key];
  if (value === undefined || value === null) throw new StationError('request_invalid', `${request.tool} needs ${key}`);
  return value;
}

function requireListed({ plugins }: BuilderService, plugin: string): void {
  if (!plugins.includes(plugin))
    throw denied(`${plugin} is not a plugin that this builder may change`, `choose from: ${plugins.join(', ')}`);
}

function notOwn(path: string): StationError {
  const hint = "change only the plugin's manifest, artifact and sources; for a check, freeze with a verifier_request";
  return denied(`${path} is not a file that this builder may change`, hint);
}

function textIn({ files }: BuilderFiles, path: string): string {
  const bytes = files.get(path);
  if (!bytes) throw new StationError('file_missing', `there is no file ${path}`);
  if (!isUtf8(bytes)) throw new StationError('file_not_text', `${path} is not UTF-8 text`);
  return Buffer.from(bytes).toString();
}

/** Other tools may have changed files that the builder does not own. Refuse, rather than drop those silently. */
async function refuseForeignChanges(
  { files }: BuilderFiles,
  tree: Tree,
  isOwn: (path: string) => boolean,
): Promise<void> {
  for (const [path, bytes] of files) {
    if (isOwn(path) || path.startsWith(BASES)) continue;
    const entry = await tree.entry(path);
    const committed = entry?.kind === 'file' && (await tree.read(entry, bytes.length));
    if (!committed || Buffer.compare(committed, bytes) !== 0) throw notOwn(path);
  }
}

export class BuilderTools {
  readonly #source: GitSource;
  readonly #loader = new Loader();

  constructor(private readonly deps: BuilderDeps) {
    const { home, following } = deps;
    // A separate git mirror, so that a tool call cannot move the branch while a pass is reading it.
    this.#source = sourceOf({ ...home, cache: join(home.cache, 'builder') }, following);
  }

  /** The branch may end in untrusted commits, so nothing is read past the last trusted, valid one. */
  async #trusted(): Promise<{ head: string; config: Config }> {
    const head = new History(this.deps.store).lastValid();
    if (!head) throw new StationError('service_unavailable', 'this station has no valid config yet');
    await this.#source.fetch();
    return { head, config: (await loadValid(this.#loader, this.#source.tree(head))).config };
  }

  async serve(
    settings: BuilderService,
    request: Json,
    context: ServiceContext & SettingsCheck<BuilderService>,
  ): Promise<unknown> {
    if (!isBuilderRequest(request)) throw new StationError('request_invalid', violationText(isBuilderRequest));
    const { ports, store } = this.deps;
    const { name, signal } = context;
    const source = this.#source;
    const { head, config } = await this.#trusted();
    const contract = config.contracts.get(settings.contract);
    const withheld = contract ? withheldFor(contract, request.tool) : request.tool;
    if (withheld)
      throw denied(
        `the contract ${settings.contract} withholds ${withheld}`,
        'work without it, or ask an operator to change the contract',
      );
    const registry = new Registry(store);
    const scopes = settings.plugins.map((plugin) => scopeOf(config, registry, plugin));
    const isOwn = (path: string): boolean => scopes.some((scope) => scope.owns(path));
    const chosen = (): Scope => {
      const plugin = needed(request, 'plugin');
      context.checkSettings((current) => requireListed(current, plugin));
      requireListed(settings, plugin);
      return scopeOf(config, registry, plugin);
    };
    const withFiles = <Result>(use: (builderFiles: BuilderFiles) => Result | Promise<Result>): Promise<Result> =>
      context.inDirectory(async (directory) => use(await openBuilderFiles(ports.directories, directory)));
    const withPlugin = <Result>(use: (edit: PluginEdit) => Promise<Result>): Promise<Result> =>
      withFiles((builderFiles) => use({ source, head, services: config.services, builderFiles, scope: chosen() }));

    switch (request.tool) {
      case 'builder.checkout':
        return withPlugin(checkout);
      case 'builder.list':
        return withFiles(({ files }) => ({
          files: [...files.keys()].filter((path) => !path.startsWith(BASES)).sort(),
        }));
      case 'builder.read':
        return withFiles((builderFiles) => ({ text: textIn(builderFiles, workspacePath(needed(request, 'path'))) }));
      case 'builder.write': {
        const [path, bytes] = [workspacePath(needed(request, 'path')), Buffer.from(needed(request, 'text'))];
        if (!isOwn(path)) throw notOwn(path);
        await withFiles((builderFiles) => builderFiles.write(new Map([[path, bytes]])));
        return { path, size: bytes.length };
      }
      case 'builder.history':
        return historyOf(source, head, chosen());
      case 'builder.reports':
        return reportsOn(store, config, chosen().plugin);
      case 'builder.build':
        return withPlugin((edit) => build(ports, config, edit, needed(request, 'version'), signal));
      case 'builder.probe': {
        const call = { command: needed(request, 'command'), input: request.input ?? {}, signal };
        const candidate = await withPlugin(candidateOf);
        return probe(ports, candidate, provisionalGrant(config, candidate.manifest), call);
      }
      case 'builder.freeze': {
        const texts = { summary: needed(request, 'summary'), verifier_request: request.verifier_request };
        const candidate = await withPlugin(async (edit) => {
          const found = await candidateOf(edit);
          await refuseForeignChanges(edit.builderFiles, found.before.tree, isOwn);
          return found;
        });
        return freeze(this.deps, candidate, { settings, name, signal, ...texts });
      }
    }
  }
}
