// R3. The one rule for which paths are a plugin's own, so that whoever may change the plugin may change them.
import { posix } from 'node:path';
import type { Manifest } from '../../schemas/documents.js';
import type { Config } from './config.js';
import { isWithin } from './paths.js';

/** Pointing a manifest at a file does not make the file a plugin's. It must also lie where artifacts and sources do. */
const BUILT = /^(\.\.\/)*(artifacts|sources)\//;

/** Whether the document's artifact or source folder covers `path`. */
export function pins({ artifact, source }: Pick<Manifest, 'artifact' | 'source'>, path: string): boolean {
  return path === artifact || (source !== undefined && isWithin(path, source.path));
}

/** Where the files of a plugin go while no valid manifest says otherwise. */
export function isUsualPath(plugin: string, path: string): boolean {
  const { dir, name } = posix.parse(path);
  return (dir === 'artifacts' && name === plugin) || path.startsWith(`sources/${plugin}/`);
}

/** Whether `path` is an artifact or source file of these plugins, and of no other plugin or verifier in `config`. */
export function isOwnFile(
  config: Config | undefined,
  plugins: string[],
  path: string,
  proposed: Manifest[] = [],
): boolean {
  if (!BUILT.test(path) || path.toLowerCase().split('/').includes('.git')) return false;
  const owners = [...(config?.plugins.values() ?? []), ...proposed]
    .filter((manifest) => pins(manifest, path))
    .map(({ id }) => id);
  const withoutManifest = [...plugins, ...(config?.invalid.keys() ?? [])].filter((id) => !config?.plugins.has(id));
  owners.push(...withoutManifest.filter((plugin) => isUsualPath(plugin, path)));
  const isVerifiers = [...(config?.verifiers.values() ?? [])].some((verifier) => pins(verifier, path));
  return !isVerifiers && owners.length > 0 && owners.every((id) => plugins.includes(id));
}
