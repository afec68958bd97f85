// What operators can still do from behind a hold: accept the held commit, and take authority away.
import type { Signer } from '../../schemas/documents.js';
import { Loader } from '../load/load.js';
import { takenBy, withholdAll, withholdTools } from '../plan/withheld.js';
import type { Commit } from '../ports.js';
import { grantsInUse, narrow, withdraw, type Parts } from './absorb.js';
import { signerOf } from './signers.js';

export async function signedByOperators(
  parts: Parts,
  commits: Commit[],
  signers: Signer[],
): Promise<{ commit: Commit; by: Signer }[]> {
  const found = [];
  for (const commit of commits) {
    const by = await signerOf(parts, commit.oid, signers);
    if (typeof by !== 'string' && by.role === 'operator') found.push({ commit, by });
  }
  return found;
}

/** Only whole ids in the last paragraph count: a prefix can be ground out, and a squash may quote anyone's words above it. */
export function acceptedIn({ message }: Commit): string[] {
  const [, ...paragraphs] = message.trim().split(/\n\s*\n/);
  return [...(paragraphs.at(-1) ?? '').matchAll(/^Accept-Commit:\s*([0-9a-f]{40})\s*$/gim)].map(([, oid = '']) =>
    oid.toLowerCase(),
  );
}

/** R4. Whether it newly took anything. That is kept until an operator's word is trusted again, so that neither a plan nor a force-push gives it back. */
export async function takeAwayBehind(parts: Parts, { oid, parent }: Commit): Promise<boolean> {
  const { station, ledger, source } = parts;
  const withheld = ledger.withheld.get() ?? {};
  if (!parent || oid in withheld) return false;
  const loader = new Loader();
  const taken = takenBy(
    (await loader.load(source.tree(parent))).grants,
    (await loader.load(source.tree(oid))).grants,
    grantsInUse(parts),
  );
  station.store.transaction(() => {
    ledger.withheld.set({ ...withheld, [oid]: taken });
    narrow(
      parts,
      grantsInUse(parts).flatMap((grant) => [withholdAll(grant, [taken])].filter((after) => after !== grant)),
      oid,
    );
    withdraw(
      parts,
      [...station.environments.all().values()].flatMap((one) =>
        [withholdTools(one, [taken])].filter((after) => after !== one),
      ),
      oid,
    );
  });
  return taken.grants.length + taken.environments.length > 0;
}
