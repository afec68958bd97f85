// R2. History moves forward: a head of which the last trusted commit is no ancestor is held.
import { short } from '../../schemas/digest.js';
import { problem, type Problem } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Loaded } from '../load/config.js';
import type { Commit } from '../ports.js';
import { absorb, type Parts } from './absorb.js';
import { acceptedIn, signedByOperators, takeAwayBehind } from './behind.js';
import { authorize } from './signers.js';

/** Told of each commit as it is trusted, and of each that takes away from behind a hold. */
export type OnNews = (commit: string, loaded: Loaded | null) => void;

/** A commit that the operator vouches for, the root or an accepted one, and the line from it to the head. */
async function vouchedLine({ ledger, source }: Parts, head: string): Promise<Commit[] | undefined> {
  const vouched = ledger.vouched.get();
  const after = vouched && (await source.since(vouched, head));
  const first = vouched && after && (await source.find(vouched, head));
  return first && after ? [first, ...after] : undefined;
}

/** Does what the operators' commits behind a hold ask for. Whether one of them accepts any of `candidates`. */
async function heedOperators(
  parts: Parts,
  behind: Commit[],
  accepts: (oid: string) => Promise<boolean>,
  onNews: OnNews,
): Promise<boolean> {
  const { station, ledger } = parts;
  const signed = await signedByOperators(parts, behind.slice(-LIMITS.commits_behind_hold), ledger.signers.get() ?? []);
  for (const { commit, by } of signed) {
    for (const oid of acceptedIn(commit)) {
      if (!(await accepts(oid))) continue;
      station.store.transaction(() => {
        ledger.vouched.set(oid);
        ledger.log.add({ lever: 'accept', target: oid, by: by.name, why: `in the signed commit ${short(commit.oid)}` });
      });
      return true;
    }
  }
  for (const { commit } of signed) if (await takeAwayBehind(parts, commit)) onNews(commit.oid, null);
  return false;
}

async function rewritten(parts: Parts, head: string, onNews: OnNews): Promise<Problem | undefined> {
  const { ledger, source } = parts;
  // Older commits are of the history that was trusted, where an attacker could find an old acceptance to bring back.
  const newer = ledger.signers.get()
    ? await source.recent(head, (ledger.trustedTime.get() ?? 0) + 1, LIMITS.commits_behind_hold)
    : [];
  if (await heedOperators(parts, newer.reverse(), async (oid) => (await source.find(oid, head)) !== undefined, onNews))
    return trust(parts, head, onNews);
  const anchor = ledger.trusted.get() ?? ledger.vouched.get() ?? '';
  const message = `history was rewritten: ${short(head)} does not descend from the trusted commit ${short(anchor)}, so it is held`;
  return problem('history_rewritten', message, {
    hint: `restore the branch, or review the new history and run \`station accept ${short(head)}\``,
  });
}

/** Trusts the commits up to `head`, oldest first, for as long as they may be. Gives the reason if one is held. */
export async function trust(parts: Parts, head: string, onNews: OnNews): Promise<Problem | undefined> {
  const { ledger, source } = parts;
  const trusted = ledger.trusted.get();
  const vouched = await vouchedLine(parts, head);
  const line = vouched ?? (trusted && (await source.since(trusted, head)));
  if (!line) return rewritten(parts, head, onNews);

  const replaying = vouched !== undefined && trusted !== undefined && !(await source.since(trusted, head));
  for (const [index, commit] of line.entries()) {
    const signers = vouched && index === 0 ? undefined : ledger.signers.get();
    const authority = signers && (await authorize(parts, commit, signers));
    if (authority && 'code' in authority) {
      const waiting = line.slice(index);
      const accepted = await heedOperators(
        parts,
        waiting.slice(1),
        async (oid) => waiting.some((one) => one.oid === oid),
        onNews,
      );
      return accepted ? trust(parts, head, onNews) : authority;
    }
    // An accepted history may repeat commits that were trusted before, and what those lacked was never taken away.
    const replayed = replaying && commit.oid !== head;
    await absorb(
      parts,
      commit,
      { replayed, by: vouched && index === 0 ? 'vouched' : authority ? authority.role : 'review' },
      (loaded) => onNews(commit.oid, loaded),
    );
  }
  return undefined;
}
