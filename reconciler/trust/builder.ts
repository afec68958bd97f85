// R3. A builder may change only the manifests, artifacts and sources of the plugins that its entry lists.
import { posix } from 'node:path';
import type { Document, Manifest } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import { Loader } from '../load/load.js';
import { isOwnFile, pins } from '../load/plugin-files.js';
import type { TrustDeps } from './record.js';

/** Plugin files of another config root. The station that follows that root judges them by its own signers. */
const SIBLING = /^\.\.\/(.+\/)?(plugins|artifacts|sources)\//;

/** The first path that `commit` changes and may not, if there is one. */
export async function forbiddenPath(
  { ledger, source, loader }: TrustDeps,
  commit: string,
  plugins: string[],
): Promise<string | undefined> {
  const [trusted, lastValid] = [ledger.trusted.get(), ledger.history.lastValid()];
  if (!trusted || !lastValid) return 'anything before an operator has made the config valid';
  const tree = source.tree(commit);
  // A broken file does not show which plugin it belongs to, so ownership is read from the last valid commit.
  const valid = await (lastValid === trusted ? loader : new Loader()).load(source.tree(lastValid));
  const before = lastValid === trusted ? valid : await loader.load(source.tree(trusted));
  const after = await loader.load(tree);
  const changes = (await source.changes(trusted, commit)).map((path) => posix.relative(`/${tree.root}`, `/${path}`));

  const isOwn = (document: Document): document is Manifest =>
    document.kind === 'Plugin' && plugins.includes(document.id);
  const pinned = [...(valid.applicable?.plugins.values() ?? []), ...(valid.applicable?.verifiers.values() ?? [])];
  const proposed = [...after.files.keys()]
    .filter((path) => after.files.get(path) !== valid.files.get(path))
    .flatMap((path) => after.documentsIn(path).filter(isOwn));

  const mayChange = (path: string): boolean => {
    if (path.startsWith('plugins/')) {
      const others = [valid, before, after].map((loaded) =>
        loaded.documentsIn(path).filter((document) => !isOwn(document)),
      );
      const concernsOwn = [valid, before, after].some(
        (loaded) =>
          loaded.documentsIn(path).some(isOwn) || loaded.invalidPluginsIn(path).some((id) => plugins.includes(id)),
      );
      return concernsOwn && others.every((documents) => same(documents, others[0]));
    }
    if (isOwnFile(valid.applicable, plugins, path, proposed)) return true;
    return SIBLING.test(path) && !pinned.some((document) => !isOwn(document) && pins(document, path));
  };
  return changes.find((path) => !mayChange(path));
}
