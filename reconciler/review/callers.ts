// Who gains or loses an environment.
import { keepsUsers } from '../../schemas/callers.js';
import type { Environment } from '../../schemas/documents.js';
import { type Difference, differences, shown } from '../plan/difference.js';

/** Without an identity provider the names admit nobody. */
const namesIn = (environment: Environment | undefined, kind: 'users' | 'groups'): string[] =>
  (environment?.identity && environment.callers?.[kind]) ?? [];

export function callerDifferences(before: Environment | undefined, after: Environment | undefined): Difference[] {
  const [was, now] = [before?.identity, after?.identity];
  const samePeople = keepsUsers(was && { ...was, audience: undefined }, now);
  const only = (
    effect: 'gains' | 'loses',
    one: Environment | undefined,
    other: Environment | undefined,
  ): Difference[] =>
    (['users', 'groups'] as const).flatMap((kind) => {
      const others = new Set(samePeople ? namesIn(other, kind) : []);
      const where = was && now && !samePeople ? ` of ${one?.identity?.issuer}` : '';
      return namesIn(one, kind)
        .filter((name) => !others.has(name))
        .map((name) => ({
          effect,
          field: `callers.${kind}`,
          text: `calls by ${kind === 'users' ? 'the user' : 'everyone in the group'} ${shown(name)}${where}`,
          before: effect === 'loses' ? name : null,
          after: effect === 'gains' ? name : null,
        }));
    });
  const rateOf = ({ calls_per_minute }: Environment): object => ({ calls_per_minute });
  // A limit that appears takes away, and one that rises gives.
  const more = before?.calls_per_minute && after?.calls_per_minute ? 'gains' : 'loses';
  const rate =
    before && after
      ? differences(
          { calls_per_minute: { noun: 'calls a minute for each caller', more } },
          rateOf(before),
          rateOf(after),
        )
      : [];
  return [...only('gains', after, before), ...only('loses', before, after), ...rate];
}
