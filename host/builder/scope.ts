// Which files are a builder's to change. The trusted config says so, never the builder's own copy of a manifest.
import type { Config } from '../../reconciler/load/config.js';
import { isWithin } from '../../reconciler/load/paths.js';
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

function claims({ artifact, source }: Pick<Manifest, 'artifact' | 'source'>, path: string): boolean {
  return path === artifact || (source !== undefined && isWithin(path, source.path));
}

export function scopeOf(config: Config, manifest: Manifest): Scope {
  const { file } = config.locate(manifest);
  const others = [...config.plugins.values(), ...config.verifiers.values()].filter((other) => other !== manifest);
  const isBuilt = (path: string): boolean =>
    /^(artifacts|sources)\//.test(path) && !path.toLowerCase().split('/').includes('.git');
  return {
    manifest,
    file,
    owns: (path) =>
      path === file || (isBuilt(path) && claims(manifest, path) && !others.some((other) => claims(other, path))),
  };
}
