// Checks what a schema cannot about signers, artifact sources and the retention.
import { normalAddress } from '../../schemas/address.js';
import type { StationDocument } from '../../schemas/documents.js';
import { problemOf } from '../../schemas/errors.js';
import { normaliseWindows } from './blackout.js';
import { issuerFaults } from './remote.js';
import type { Fault } from './violations.js';

const SSH_KEY = /^((?:ssh|ecdsa|sk)-\S+)\s+([A-Za-z0-9+/]+=*)(\s.*)?$/;
const OPENPGP_KEY = /^-----BEGIN PGP PUBLIC KEY BLOCK-----\n.*\n-----END PGP PUBLIC KEY BLOCK-----$/s;

/** Drops the comment of an SSH key. */
function normalKey(given: string): string | undefined {
  const text = given.trim();
  const [, type, blob] = SSH_KEY.exec(text) ?? [];
  if (blob) return `${type} ${blob}`;
  return OPENPGP_KEY.test(text) ? text : undefined;
}

function normaliseSigners({ signers }: StationDocument): Fault[] {
  if (!signers) return [];
  const keys = new Set<string>();
  const faults = signers.flatMap((signer, index): Fault[] => {
    const fault = (key: string, message: string, hint: string): Fault[] => [
      { code: 'value_invalid', message, hint, path: ['signers', String(index), key] },
    ];
    // The value is not repeated, since it may be a private key.
    const key = normalKey(signer.key);
    if (!key)
      return fault(
        'key',
        'this is no public key',
        'paste the line of a .pub file, or what `gpg --export --armor` prints, after `key: |`',
      );
    if (keys.has(key)) return fault('key', 'another signer has the same key', 'give each key one role');
    keys.add((signer.key = key));
    signer.plugins = [...new Set(signer.plugins)].sort();
    return signer.role === 'operator' && signer.plugins.length > 0
      ? fault('plugins', 'an operator may change any plugin', 'drop plugins, or make the role builder')
      : [];
  });
  if (signers.some(({ role }) => role === 'operator')) return faults;
  const message = 'no signer is an operator, so nobody could ever change this file again';
  return [...faults, { code: 'value_invalid', message, path: ['signers'] }];
}

function normaliseSources({ artifact_sources }: StationDocument): Fault[] {
  return artifact_sources.flatMap((source, index): Fault[] => {
    try {
      artifact_sources[index] = normalAddress(source);
      return [];
    } catch (error) {
      return [{ ...problemOf(error), path: ['artifact_sources', String(index)] }];
    }
  });
}

function retentionFaults({ retention }: StationDocument): Fault[] {
  if (!retention || retention.data_days <= retention.record_days) return [];
  const message = `data_days is ${retention.data_days}, but inputs and outputs go with their record after ${retention.record_days} days`;
  return [
    { code: 'value_invalid', message, hint: 'lower data_days, or raise record_days', path: ['retention', 'data_days'] },
  ];
}

export function normaliseStation(station: StationDocument): Fault[] {
  return [
    ...normaliseWindows(station),
    ...normaliseSigners(station),
    ...normaliseSources(station),
    ...retentionFaults(station),
    ...(station.identity ? issuerFaults(station.identity, 'identity') : []),
  ];
}
