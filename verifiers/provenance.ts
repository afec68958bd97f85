import type { Check, Description, Findings, Manifest } from '../schemas/documents.js';
import type { Json } from '../schemas/json.js';
import type { Evidence, VerifierHost, VerifierInput } from '../schemas/verifier.js';
import { description, excerpt, misconfigured, passed, rejected } from './checks.js';

const LISTED_CHANGES = 100;

export function describe(): Description {
  return description('Checks that the pin, the stored bytes, the source receipt and the declared source agree.');
}

export function invoke(_command: string, { plugin, before, config }: VerifierInput, host: VerifierHost): Findings {
  const refusal = misconfigured(config, 'require_source');
  if (refusal) return refusal;
  const stored = host.call('evidence', { get: 'artifact' });
  const source = plugin.source
    ? checkSource(plugin.source, stored, before, host)
    : checkNoSource(config.require_source === true);
  return { checks: [checkDigest(plugin, stored), checkReceipt(plugin, stored), source] };
}

function checkDigest(plugin: Manifest, stored: Evidence['artifact']): Check {
  if (stored.sha256 !== plugin.sha256) return rejected('digest', { expected: plugin.sha256, actual: stored.sha256 });
  return passed('digest', `the ${stored.size} stored bytes have the pinned digest`);
}

function checkReceipt(plugin: Manifest, { size, receipt }: Evidence['artifact']): Check {
  if (receipt.artifact === plugin.artifact && receipt.sha256 === plugin.sha256 && receipt.size === size) {
    return passed('receipt', `read from ${receipt.artifact} at ${receipt.commit.slice(0, 12)}`);
  }
  return rejected('receipt', {
    expected: { artifact: plugin.artifact, sha256: plugin.sha256, size },
    actual: { artifact: receipt.artifact, sha256: receipt.sha256, size: receipt.size },
  });
}

function checkSource(
  declared: NonNullable<Manifest['source']>,
  { receipt }: Evidence['artifact'],
  before: Manifest | null,
  host: VerifierHost,
): Check {
  const found = host.call('evidence', { get: 'source' });
  if (!found || !receipt.source) return rejected('source', `the declared source ${declared.path} is not in the commit`);
  const other = [receipt.source, found].find(
    ({ path, sha256 }) => path !== declared.path || sha256 !== declared.sha256,
  );
  if (other) return rejected('source', { expected: declared, actual: { path: other.path, sha256: other.sha256 } });
  const { path, ref, tree, files } = found;
  return passed('source', { path, ref, tree, files: files.length, changed: changedFiles(found, before) });
}

function changedFiles({ changes }: NonNullable<Evidence['source']>, before: Manifest | null): Json {
  if (!before?.source) return before ? `all: ${before.version} declared no source` : 'all: this is a first install';
  if (!changes) return `unknown: the station has no list of the source files of ${before.version}`;
  const listed = changes.slice(0, LISTED_CHANGES).map(({ change, path }) => `${change} ${excerpt(path, 0, 200)}`);
  return changes.length > listed.length ? [...listed, `and ${changes.length - listed.length} more`] : listed;
}

function checkNoSource(required: boolean): Check {
  return required
    ? rejected('source', 'the manifest declares no source, and this contract demands one')
    : passed('source', 'the manifest declares no source, and this contract does not demand one');
}
