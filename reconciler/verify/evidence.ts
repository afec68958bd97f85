// K7. The `evidence` service: what a verifier may read about a candidate.
import { StationError } from '../../schemas/errors.js';
import { isEvidenceRequest } from '../../schemas/generated/validators.js';
import type { Evidence, SourceChange, SourceFile } from '../../schemas/verifier.js';
import type { Station } from '../../station/station.js';
import { readSource } from '../load/source.js';
import type { Judges } from '../plan/judges.js';
import type { PreparedChange } from '../plan/proposal.js';
import type { Tree } from '../ports.js';

function once<Value>(make: () => Value): () => Value {
  let made: { value: Value } | undefined;
  return () => (made ??= { value: make() }).value;
}

function changesSince(earlier: Record<string, string>, files: SourceFile[]): SourceChange[] {
  const left = new Map(Object.entries(earlier));
  const changes: SourceChange[] = [];
  for (const { path, sha256 } of files) {
    if (left.get(path) !== sha256) changes.push({ path, change: left.has(path) ? 'modified' : 'added' });
    left.delete(path);
  }
  return [...changes, ...[...left.keys()].map((path): SourceChange => ({ path, change: 'removed' }))];
}

export function evidenceService(
  { artifacts, registry }: Station,
  { manifest, receipt, before }: PreparedChange,
  judges: Judges,
  tree: Tree,
): (request: unknown) => Promise<Evidence[keyof Evidence]> {
  const artifact = artifacts.get(manifest.sha256);
  const bytes = once(() => Buffer.from(artifact.read()));
  const source = once(async () => (manifest.source ? readSource(tree, manifest.source.path) : null));

  return async (request: unknown): Promise<Evidence[keyof Evidence]> => {
    if (!isEvidenceRequest(request)) {
      throw new StationError(
        'request_invalid',
        'evidence takes { get: artifact | source | suite | snapshot }, { get: artifact_bytes, offset, length } or { get: source_file, path }',
      );
    }
    switch (request.get) {
      case 'artifact':
        // Reading re-hashes the stored bytes, and throws unless they have this digest.
        return { size: bytes().length, sha256: artifact.sha256, receipt };
      case 'artifact_bytes':
        return bytes().toString('base64', request.offset, request.offset + request.length);
      case 'source': {
        const found = await source();
        if (!found) return null;
        const files = found.files.map(({ bytes: _bytes, ...file }) => file);
        const earlier = before?.manifest.source && registry.receipts().get(manifest.id)?.source_files;
        return { ...found, ref: receipt.commit, files, changes: earlier ? changesSince(earlier, files) : null };
      }
      case 'source_file': {
        const file = (await source())?.files.find(({ path }) => path === request.path);
        if (!file) throw new StationError('file_missing', `the source has no file ${request.path}`);
        return Buffer.from(file.bytes).toString('base64');
      }
      case 'suite':
        return judges.suite?.cases.length ? judges.suite : null;
      case 'snapshot':
        return (
          before && {
            generation: before.generation,
            policy_revision: before.policy_revision,
            plugin: before.manifest,
            grant: before.grant,
          }
        );
    }
  };
}
