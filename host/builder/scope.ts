// Which files are a builder's to change. The trusted config says so, never the builder's own copy of a manifest.
import type { Config } from '../../reconciler/load/config.js';
import { isOwnFile } from '../../reconciler/load/plugin-files.js';
import type { Manifest } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';

export interface Scope {
  manifest: Manifest;
  /** The file that holds the manifest. */
  file: string;
  owns(path: string): boolean;
}

export function denied(message: string, hint: string): StationError {
  return new StationError('request_denied', message, { hint });
}

export function scopeOf(config: Config, manifest: Manifest): Scope {
  const { file } = config.locate(manifest);
  return {
    manifest,
    file,
    owns: (path) => path === file || (!path.startsWith('../') && isOwnFile(config, [manifest.id], path)),
  };
}
