// What operators can still do in commits behind a held one: accept it, and narrow authority.
import { short } from '../../schemas/digest.js';
import { LIMITS } from '../../schemas/limits.js';
import type { OperatorAction } from '../ledger/decision.js';
import type { GrantsRead } from '../load/config.js';
import { Loader } from '../load/load.js';
import { narrowBehindHold } from '../narrow/apply.js';
import type { Commit } from '../ports.js';
import type { TrustDeps } from './record.js';
import { signerOf } from './signers.js';

/** An operator's word that a held commit may be trusted. */
export interface Acceptance {
  commit: string;
  action: OperatorAction;
  /** The signed commit that gave the word, if one did. */
  given_in?: string;
}

/** Only whole ids in the last paragraph count. An attacker can make a commit match a prefix, and a squash quotes anyone's text. */
function acceptedIn({ message }: Commit): string[] {
  const [, ...paragraphs] = message.trim().split(/\n\s*\n/);
  return [...(paragraphs.at(-1) ?? '').matchAll(/^Accept-Commit:\s*([0-9a-f]{40})\s*$/gim)].map(([, oid = '']) =>
    oid.toLowerCase(),
  );
}

/** Gives the first acceptance that `isHeld` allows among the operators' commits in `behind`. Without one, it narrows what they narrow. */
export async function applyOperatorCommits(
  deps: TrustDeps,
  behind: Commit[],
  isHeld: (oid: string) => Promise<boolean>,
): Promise<Acceptance | undefined> {
  const { ledger, source } = deps;
  const signed: Commit[] = [];
  for (const commit of behind.slice(-LIMITS.commits_behind_hold)) {
    const signer = await signerOf(deps, commit.oid, ledger.signers.get() ?? []);
    if (typeof signer === 'string' || signer.role !== 'operator') continue;
    signed.push(commit);
    for (const target of acceptedIn(commit)) {
      const action = {
        lever: 'accept',
        target,
        by: signer.name,
        why: `in the signed commit ${short(commit.oid)}`,
      } as const;
      if (await isHeld(target)) return { commit: target, action, given_in: commit.oid };
    }
  }
  const loader = new Loader();
  const grantsAt = async (oid: string): Promise<GrantsRead> => (await loader.load(source.tree(oid))).grants;
  for (const { oid, parent } of signed)
    if (parent && !ledger.withheld.get()?.[oid])
      narrowBehindHold(deps, await grantsAt(parent), await grantsAt(oid), oid);
  return undefined;
}
