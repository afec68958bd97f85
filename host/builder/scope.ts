// Which files a builder may change. This comes from the trusted config, never from the builder's copy of a manifest.
import type { Config } from '../../reconciler/load/config.js';
import { isOwnFile } from '../../reconciler/load/plugin-files.js';
import type { Manifest } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { Registry } from '../../station/registry/registry.js';

export interface Scope {
  plugin: string;
  /** Undefined if the plugin is new. */
  manifest: Manifest | undefined;
  /** The file that holds the manifest. */
  file: string;
  owns(path: string): boolean;
}

export function denied(message: string, hint: string): StationError {
  return new StationError('request_denied', message, { hint });
}

/** While a plugin's manifest is invalid, the one that serves says where its files are and what builds them. */
export function scopeOf(config: Config, registry: Registry, plugin: string): Scope {
  const invalid = config.invalid.get(plugin);
  const manifest = invalid ? registry.serving(plugin)?.manifest : config.plugins.get(plugin);
  const file = invalid?.file ?? (manifest ? config.locate(manifest).file : `plugins/${plugin}.yaml`);
  const isOwn = (path: string): boolean => isOwnFile(config, [plugin], path, manifest ? [manifest] : []);
  return { plugin, manifest, file, owns: (path) => path === file || (!path.startsWith('../') && isOwn(path)) };
}
