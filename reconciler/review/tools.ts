// The tools that an environment gains and loses.
import type { Environment } from '../../schemas/documents.js';
import { type Difference, differences, type Rule, shown } from '../plan/difference.js';

/** A listed tool, or all tools of one plugin where the environment has no list. */
type Offer = string | { plugin: string };

const offersOf = ({ tools, plugins }: Environment): Offer[] => tools ?? plugins.map((plugin) => ({ plugin }));

export function toolDifferences(before: Environment | undefined, after: Environment | undefined): Difference[] {
  if (!before || !after) return [];
  const [listing, other] = before.tools ? [before, after] : [after, before];
  // Only resolving tells which plugin a listed tool comes from, so it may come from any of them.
  const isWithin = listing.plugins.every((plugin) => other.plugins.includes(plugin));
  const tools: Rule = {
    noun: 'tool',
    more: 'gains',
    show: (offer: Offer) => (typeof offer === 'string' ? shown(offer) : `* (EVERY tool of ${offer.plugin})`),
    coveredBy: (offers: Offer[]) => (offer: Offer) =>
      isWithin && typeof offer === 'string' && offers.some((by) => typeof by !== 'string'),
  };
  return differences({ tools }, { tools: offersOf(before) }, { tools: offersOf(after) });
}
