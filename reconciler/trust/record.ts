// Records each newly trusted commit by itself, so a station that polls rarely ends in the same state as a busy one.
import { isAddress } from '../../schemas/address.js';
import type { Signer } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Station } from '../../station/station.js';
import type { OperatorAction } from '../ledger/decision.js';
import type { Blame } from '../ledger/history.js';
import type { Ledger } from '../ledger/ledger.js';
import { readArtifactFile } from '../load/artifact.js';
import type { Config, Loaded } from '../load/config.js';
import type { Loader } from '../load/load.js';
import { grantsInUse, narrowAuthority } from '../narrow/apply.js';
import { parseSubject } from '../plan/subject.js';
import type { Commit, Source, Tree } from '../ports.js';
import { lastConfigChange } from './config-paths.js';

export interface TrustDeps {
  station: Station;
  ledger: Ledger;
  source: Source;
  loader: Loader;

  /** The public key that signs this station's status. */
  ownKey: string;
}

/**
 * R6 may call on a commit's verifiers after later commits have replaced their files. One that is broken matters only
 * then. A large one, or one at an address, is downloaded only when it is needed, so that narrowing never waits for a host.
 */
async function keepVerifiers({ station: { artifacts }, ledger }: TrustDeps, tree: Tree, config: Config): Promise<void> {
  for (const verifier of config.verifiers.values()) {
    if (isAddress(verifier.artifact) || artifacts.has(verifier.sha256)) continue;
    const file = await tree.entry(verifier.artifact);
    if (file?.kind === 'file' && (await tree.needsDownload?.(file))) {
      const known = ledger.verifierFiles.get() ?? {};
      const ids = new Set([...(known[verifier.sha256] ?? []), file.id]);
      ledger.verifierFiles.set({ ...known, [verifier.sha256]: [...ids] });
      continue;
    }
    try {
      artifacts.put((await readArtifactFile(tree, verifier.artifact, () => config.locate(verifier))).bytes);
    } catch (error) {
      if (!(error instanceof StationError && error.problem.file)) throw error;
    }
  }
}

/** Blames each change on `commit`. If invalid commits came before it, it blames those that touched the subject's files. */
async function blameFor({ ledger, source, loader }: TrustDeps, commit: string, config: Config): Promise<Blame> {
  const lastValid = ledger.history.lastValid();
  const stretch = lastValid && lastValid !== ledger.trusted.get() ? await source.since(lastValid, commit) : undefined;
  if (!lastValid || !stretch) return () => [commit];

  const start = await loader.load(source.tree(lastValid));
  const steps = [{ oid: lastValid, files: start.files }];
  for (const { oid } of stretch) steps.push({ oid, files: (await loader.load(source.tree(oid))).files });
  return (subject) => {
    const { kind, id } = parseSubject(subject);
    const paths = [start.applicable, config].flatMap((one) => {
      const documents = kind === 'plugin' ? [one?.plugins.get(id), one?.grants.get(id)] : [one?.environments.get(id)];
      const invalid = kind === 'plugin' ? one?.invalid.get(id) : undefined;
      return [invalid?.file, ...documents.map((document) => document && one?.locate(document).file)].filter(
        (path) => path !== undefined,
      );
    });
    return steps
      .filter(
        ({ files }, index) => index > 0 && paths.some((path) => files.get(path) !== steps[index - 1]?.files.get(path)),
      )
      .map(({ oid }) => oid);
  };
}

/**
 * The signers that count after a commit. A broken station.yaml leaves those from `before`. The root has none before it,
 * so there a broken file that names signers holds every later commit.
 */
export async function signersAfter(
  tree: Tree,
  { signers }: Loaded,
  before: Signer[] | null | undefined,
): Promise<Signer[] | null> {
  if (signers !== 'unreadable') return signers;
  if (before !== undefined) return before;
  const entry = await tree.entry('station.yaml');
  const bytes = entry?.kind === 'file' ? await tree.read(entry, LIMITS.document_bytes) : undefined;
  return bytes && /^[^#\n]*signers\W?\s*:/m.test(Buffer.from(bytes).toString()) ? [] : null;
}

/** Why a commit is trusted. */
export interface TrustReason {
  /** The role of its signer, or `unsigned` if no signature was needed. */
  role: Signer['role'] | 'unsigned';
  /** The signers that counted before it. Undefined for the root. */
  signers: Signer[] | null | undefined;
  /** The operator's action, if the commit is trusted because someone accepted it. */
  acceptance: OperatorAction | undefined;
}

/** Trusts a commit, narrows what it narrows (R4), and records what it changed: all three or none. */
export async function recordTrustedCommit(
  deps: TrustDeps,
  { oid, time }: Commit,
  { role, acceptance, ...grounds }: TrustReason,
): Promise<void> {
  const { station, ledger, source, loader } = deps;
  const tree = source.tree(oid);
  const loaded = await loader.load(tree);
  const { applicable: config, grants } = loaded;
  if (config) await keepVerifiers(deps, tree, config);
  const blame = config && (await blameFor(deps, oid, config));
  const signers = await signersAfter(tree, loaded, grounds.signers);
  const configChange = await lastConfigChange(tree, oid, config, ledger.configChange.get());
  // No grant has more than the commit before gave it, so only those that this one changes can narrow.
  const changed = config && ledger.history.changedSince(ledger.trusted.get(), config);
  const given = changed ? { ...grants, documents: [...changed].flatMap((id) => config.grants.get(id) ?? []) } : grants;
  const inUse = grantsInUse(deps, changed);
  station.store.transaction(() => {
    if (acceptance) ledger.log.add(acceptance);
    narrowAuthority(deps, given, oid, { inUse });
    if (config && blame) ledger.history.advance(oid, config, blame);
    ledger.signers.set(signers);
    ledger.trusted.set(oid);
    if (configChange) ledger.configChange.set(configChange);
    ledger.vouched.clear();
    if (role === 'builder') return;
    ledger.withheld.clear();
    // Anyone can write any date, so only an operator's is believed. Any other counts only up to the present.
    const believed = role === 'operator' ? time : Math.min(time, Math.floor(Date.now() / 1000));
    ledger.trustedTime.set(Math.max(believed, ledger.trustedTime.get() ?? 0));
  });
}
