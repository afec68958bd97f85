// Which files a builder may change. This comes from the trusted config, never from the builder's copy of a manifest.
import type { Config } from '../../reconciler/load/config.js';
import { isOwnFile } from '../../reconciler/load/plugin-files.js';
import type { Manifest } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';

export interface Scope {
  plugin: string;
  /** Undefined if the plugin is new, or its manifest is invalid. */
  manifest: Manifest | undefined;
  /** The file that holds the manifest. */
  file: string;
  owns(path: string): boolean;
}

export function denied(message: string, hint: string): StationError {
  return new StationError('request_denied', message, { hint });
}

export function scopeOf(config: Config, plugin: string): Scope {
  const manifest = config.plugins.get(plugin);
  const written = manifest ? config.locate(manifest) : config.invalid.find((one) => one.plugin === plugin)?.problem;
  const file = written?.file ?? `plugins/${plugin}.yaml`;
  return {
    plugin,
    manifest,
    file,
    owns: (path) => path === file || (!path.startsWith('../') && isOwnFile(config, [plugin], path)),
  };
}
