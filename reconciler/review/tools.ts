// The tools that an environment or a builder gains and loses, and the tool gates and guards that an environment's calls and runs pass.
import { type Contract, type Environment, LOOP_KIND, type Manifest, RESOLVE } from '../../schemas/documents.js';
import { type Difference, differences, type Rule, shown } from '../plan/difference.js';

/** A listed tool, or all tools of one plugin where the environment has no list. */
type Offer = string | { plugin: string };

/** An environment, with the manifests of its config. */
type Side = [Environment | undefined, Map<string, Manifest> | undefined];

/** E1 and E3. A plugin with `resolve` gives only what its bound admits, and a loop without one gives none. */
const mayHaveTools = (manifest: Manifest | undefined): boolean =>
  manifest?.commands.includes(RESOLVE) ? manifest.bound?.tools !== undefined : manifest?.target_kind !== LOOP_KIND;

function offersOf({ tools, plugins }: Environment, manifests: Side[1]): Offer[] {
  return tools ?? plugins.filter((plugin) => mayHaveTools(manifests?.get(plugin))).map((plugin) => ({ plugin }));
}

function contributors({ plugins }: Environment, manifests: Side[1], kind: 'tool_gates' | 'guards'): string[] {
  return plugins.filter((plugin) => manifests?.get(plugin)?.bound?.[kind] !== undefined);
}

export function toolDifferences([before, oldManifests]: Side, [after, newManifests]: Side): Difference[] {
  if (!after) return [];
  const [listing, other] = before?.tools ? [before, after] : [after, before];
  // Only resolving tells which plugin a listed tool comes from, so it may come from any of them.
  const isWithin = listing.plugins.every((plugin) => other?.plugins.includes(plugin));
  const tools: Rule = {
    noun: 'tool',
    more: 'gains',
    show: (offer: Offer) => (typeof offer === 'string' ? shown(offer) : `* (EVERY tool of ${offer.plugin})`),
    coveredBy: (offers: Offer[]) => (offer: Offer) =>
      isWithin && typeof offer === 'string' && offers.some((by) => typeof by !== 'string'),
  };
  const tool_gates: Rule = { noun: 'the tool gates of', more: 'stronger' };
  const guards: Rule = { noun: 'the guards of', more: 'stronger' };
  const view = (environment: Environment, manifests: Side[1]): object => ({
    tools: offersOf(environment, manifests),
    tool_gates: contributors(environment, manifests, 'tool_gates'),
    guards: contributors(environment, manifests, 'guards'),
  });
  return differences({ tools, tool_gates, guards }, before && view(before, oldManifests), view(after, newManifests));
}

/** What a builder under this contract may use. A list that is left out gives everything. */
export function builderDifferences(before: Contract | undefined, after: Contract | undefined): Difference[] {
  if (!before || !after) return [];
  const rule = (noun: string): Rule => ({
    noun: `for builders, the ${noun}`,
    more: 'gains',
    show: (item: string) => (item === '*' ? `* (EVERY ${noun})` : item),
    coveredBy: (items: string[]) => () => items.includes('*'),
  });
  const view = ({ tools = ['*'], input_refs = ['*'] }: { tools?: string[]; input_refs?: string[] }): object => ({
    tools,
    input_refs,
  });
  return differences({ tools: rule('tool'), input_refs: rule('input') }, view(before), view(after));
}
