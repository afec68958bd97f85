// R3. Authority comes from before: each new first-parent commit must be signed by a key in the last valid, trusted
// station.yaml before it.
import { short } from '../../schemas/digest.js';
import type { Signer } from '../../schemas/documents.js';
import { problem, type Problem } from '../../schemas/errors.js';
import type { Commit } from '../ports.js';
import type { TrustDeps } from './record.js';
import { forbiddenPath } from './builder.js';

/** The signer of the commit, or the reason why it has none. */
export async function signerOf(
  { source, ownKey }: TrustDeps,
  commit: string,
  signers: Signer[],
): Promise<Signer | string> {
  const found = await source.signedBy(
    commit,
    signers.map(({ key }) => key),
  );
  if ('reason' in found) return found.reason;
  // This key signs status commits, which quote text that others wrote, so it must not count as a signer's.
  if (found.key === ownKey) return "is signed by this station's own key, which is never a signer";
  return signers.find(({ key }) => key === found.key) ?? 'is signed by no signer';
}

function held(code: 'commit_unsigned' | 'builder_overreach', oid: string, why: string): Problem {
  const hint = `review it, then run \`station accept ${short(oid)}\`, or push a commit that an operator signs with the trailer "Accept-Commit: ${oid}"`;
  return problem(code, `commit ${short(oid)} ${why}, so it is held with all after it`, { hint });
}

/** The signer by whose authority the commit may follow the trusted one, or why it may not. */
export async function authorize(deps: TrustDeps, { oid }: Commit, signers: Signer[]): Promise<Signer | Problem> {
  if (signers.length === 0)
    return held(
      'commit_unsigned',
      oid,
      'cannot be checked: the root declares signers in a station.yaml that is not valid',
    );
  const signer = await signerOf(deps, oid, signers);
  if (typeof signer === 'string') return held('commit_unsigned', oid, signer);
  const path = signer.role === 'builder' ? await forbiddenPath(deps, oid, signer.plugins) : undefined;
  return path === undefined
    ? signer
    : held('builder_overreach', oid, `is signed by the builder ${signer.name}, who may not change ${path}`);
}
