// Who gains or loses an environment, or a role on the web page.
import { samePeople } from '../../schemas/callers.js';
import type { Environment, StationDocument } from '../../schemas/documents.js';
import { type Role, ROLES } from '../../schemas/ui-access.js';
import { type Difference, differences, shown } from '../plan/difference.js';

type Admitted = Pick<Environment, 'identity' | 'callers'> | undefined;

const ROLE_NOUNS: Record<Role, string> = {
  view: 'viewing of the web page, with every call,',
  approve: 'approval of calls on the web page',
  approve_own: 'approval of their own calls',
  operate: 'operator actions on the web page',
};

/** Without an identity provider the names admit nobody. */
const namesIn = (admitted: Admitted, kind: 'users' | 'groups'): string[] =>
  (admitted?.identity && admitted.callers?.[kind]) ?? [];

function nameDifferences(field: string, noun: string, before: Admitted, after: Admitted): Difference[] {
  const [was, now] = [before?.identity, after?.identity];
  const areSame = samePeople(was, now);
  const only = (effect: 'gains' | 'loses', one: Admitted, other: Admitted): Difference[] =>
    (['users', 'groups'] as const).flatMap((kind) => {
      const others = new Set(areSame ? namesIn(other, kind) : []);
      const where = was && now && !areSame ? ` of ${one?.identity?.issuer}` : '';
      return namesIn(one, kind)
        .filter((name) => !others.has(name))
        .map((name) => ({
          effect,
          field: `${field}.${kind}`,
          text: `${noun} by ${kind === 'users' ? 'the user' : 'everyone in the group'} ${shown(name)}${where}`,
          before: effect === 'loses' ? name : null,
          after: effect === 'gains' ? name : null,
        }));
    });
  return [...only('gains', after, before), ...only('loses', before, after)];
}

export function roleDifferences(before: StationDocument | undefined, after: StationDocument): Difference[] {
  return ROLES.flatMap((role) => {
    const [was, now] = [before, after].map((station) => ({
      identity: station?.identity,
      callers: station?.ui?.[role],
    }));
    return nameDifferences(`ui.${role}`, ROLE_NOUNS[role], was, now);
  });
}

export function callerDifferences(before: Environment | undefined, after: Environment | undefined): Difference[] {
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
  return [...nameDifferences('callers', 'calls', before, after), ...rate];
}
