// Verifies a status branch. Signatures reveal edited commits, and sequence numbers reveal removed ones.
import type { Clone } from '../../../adapters/git/clone.js';
import { checkSignature } from '../../../adapters/git/signature.js';
import { sha256 } from '../../../schemas/digest.js';
import { entriesOf, type StatusEntry, type StatusRef } from '../status-branch/read.js';

interface BranchFinding {
  status_commit: string;
  kind: 'foreign' | 'signature' | 'key' | 'edit' | 'gap' | 'restored' | 'repeat' | 'handover';
  message: string;
}

export interface Verification {
  station: string;
  commits: number;
  keys: string[];
  last_reported_at: string | null;
  faults: BranchFinding[];
  /** Findings that are not faults. */
  notes: BranchFinding[];
}

type CommitFinding = [kind: BranchFinding['kind'], message: string];

const NOTES: BranchFinding['kind'][] = ['restored', 'repeat', 'handover'];

async function* contentFaults(clone: Clone, station: string, entry: StatusEntry): AsyncGenerator<CommitFinding> {
  const { oid, raw, stamp, status } = entry;
  if (!stamp) return yield ['foreign', 'was not made by a station'];
  const signature = await checkSignature(raw, [stamp.key]);
  if ('reason' in signature) yield ['signature', signature.reason];
  if (!status) return yield ['edit', 'has no valid status.json'];
  if (status.station !== station) yield ['foreign', `is a report of the station ${status.station}`];
  for (const [path, hash] of Object.entries(status.report_hashes)) {
    const bytes = await clone.read(`${oid}:${path}`);
    if (!bytes || sha256(bytes) !== hash) yield ['edit', `has a ${path} that is not the one reported`];
  }
}

/** Follows the keys and numbers of a branch from its oldest commit. */
class Chain {
  readonly keys = new Set<string>();
  readonly #ids = new Set<string>();
  /** The identities that have already sent report 1. Each may start its numbering only once. */
  readonly #begun = new Set<string>();
  #last: StatusEntry['stamp'];
  #sequence = 0;

  constructor(private readonly pinned: string[]) {}

  *next({ stamp, status }: StatusEntry): Generator<CommitFinding> {
    if (!stamp || !status) return;
    const { id, key, identity } = stamp;
    const last = this.#last;
    if (key !== last?.key) {
      if (this.pinned.length > 0 && !this.pinned.includes(key))
        yield ['key', `names a key that --key does not: ${key}`];
      else if (last && this.pinned.length > 0) yield ['handover', `changes the key to ${key}`];
      else if (last) yield ['key', `changes the key to ${key}; if the name was adopted, give both keys with --key`];
    } else if (identity !== last.identity) yield ['restored', 'is the first after a restore from a backup'];

    const { sequence } = status;
    const expected = this.#sequence + 1;
    if (this.#ids.has(id)) yield [this.#begun.has(identity) ? 'edit' : 'repeat', `repeats report ${sequence}`];
    else if (sequence === 1 && !this.#begun.has(identity)) this.#begun.add(identity);
    else if (sequence > expected) {
      const missing =
        sequence === expected + 1 ? `report ${expected} is` : `reports ${expected} to ${sequence - 1} are`;
      yield ['gap', `is report ${sequence}: ${missing} missing`];
    } else if (sequence < expected) yield ['gap', `is report ${sequence}, but follows report ${this.#sequence}`];
    this.#ids.add(id);
    this.keys.add(key);
    this.#last = stamp;
    this.#sequence = sequence;
  }
}

export async function verifyBranch(clone: Clone, [station, ref]: StatusRef, pinned: string[]): Promise<Verification> {
  const chain = new Chain(pinned);
  const findings: BranchFinding[] = [];
  let commits = 0;
  let last_reported_at = null;
  for await (const entry of entriesOf(clone, ref, 'oldest')) {
    const found: CommitFinding[] = [];
    if (commits++ === 0 && entry.parents.length > 0)
      found.push(['gap', 'is where this shallow clone ends: run git fetch --unshallow']);
    for await (const fault of contentFaults(clone, station, entry)) found.push(fault);
    found.push(...chain.next(entry));
    findings.push(...found.map(([kind, message]) => ({ status_commit: entry.oid, kind, message })));
    last_reported_at = entry.status?.reported_at ?? last_reported_at;
  }
  const faults = findings.filter(({ kind }) => !NOTES.includes(kind));
  const notes = findings.filter(({ kind }) => NOTES.includes(kind));
  return { station, commits, keys: [...chain.keys], last_reported_at, faults, notes };
}
