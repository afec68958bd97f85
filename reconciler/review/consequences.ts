// What a change would leave stopped, degraded or waiting, as far as documents can tell.
import { givesCommand, routedCommands } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import { admits } from '../../station/environment/bound.js';
import { stateAfterRefusal } from '../gate/outcome.js';
import type { Config } from '../load/config.js';
import { documentObjections } from '../plan/admission.js';
import { type Candidate, isCandidate } from '../plan/changes.js';
import { environmentSubject, pluginSubject, publishedName } from '../plan/subject.js';
import { type Prediction, touched } from './prediction.js';

export interface Consequence {
  plugin: string;
  outcome:
    | 'degraded'
    | 'rejected'
    | 'waiting'
    | 'revoked'
    | 'blocked'
    | 'unmet'
    | 'rechecked'
    | 'self_judged'
    | 'unprobed';
  text: string;
}

/** What the planner and the gate's check of documents say of one change. */
function consequenceOf(
  config: Config,
  change: Candidate,
  objection: Problem | undefined,
  newJudges: boolean,
): Omit<Consequence, 'plugin'> | undefined {
  if (objection?.code === 'requirement_unmet') return { outcome: 'unmet', text: objection.message };
  if (objection)
    return {
      outcome: stateAfterRefusal(config, change, objection),
      text: objection.message,
    };
  if (change.earlier)
    return {
      outcome: 'self_judged',
      text: 'its bytes and its judges change together, so it must also pass the judges of the base',
    };
  if (!newJudges || change.before?.manifest.sha256 !== change.manifest.sha256) return undefined;
  return { outcome: 'rechecked', text: 'its judges change, so it is verified again, and degraded if it fails' };
}

function affectedPlugins({ station, base, head: { config }, batches }: Prediction): Consequence[] {
  const planned = new Map<string, Omit<Consequence, 'plugin'> | undefined>();
  for (const { changes } of batches) {
    const objections = documentObjections(station.registry, config, changes);
    for (const change of changes.filter(isCandidate)) {
      const { plugin } = change;
      const { judges } = touched(plugin, base?.config, config);
      planned.set(plugin, consequenceOf(config, change, objections.get(pluginSubject(plugin)), judges));
    }
  }
  const runs = (side: Config | undefined, id: string): boolean =>
    side?.plugins.has(id) === true && side.grants.get(id)?.disabled === false;
  const stops = (id: string): boolean => runs(base?.config, id) && !runs(config, id);
  return [...config.plugins].flatMap(([plugin, { requires }]): Consequence[] => {
    if (stops(plugin))
      return [{ plugin, outcome: 'revoked', text: 'its grant is disabled or gone, so it stops at once' }];
    const absent = runs(config, plugin) && requires.find(stops);
    if (absent) return [{ plugin, outcome: 'unmet', text: `it requires ${absent}, which would not serve` }];
    const found = planned.get(plugin);
    return found ? [{ plugin, ...found }] : [];
  });
}

/** E3. The manifest's bound says whether a plugin may have hooks, tool gates or guards. Gives what its grant's change does to those. */
function interceptLoss(id: string, before: Config | undefined, after: Config): Omit<Consequence, 'plugin'> | undefined {
  const [old, grant, manifest] = [before?.grants.get(id), after.grants.get(id), after.plugins.get(id)];
  const { hooks = [], tool_gates, guards } = manifest?.bound ?? {};
  if (!manifest || !old?.intercepts || (hooks.length === 0 && !tool_gates && !guards)) return undefined;
  if (!grant?.intercepts) {
    const text = `${id} loses intercepts, so any hook that it has here is skipped, any tool gate blocks every call, and any guard fails every run`;
    return { outcome: 'degraded', text };
  }
  if ((tool_gates ?? guards) && grant.disabled && !old.disabled)
    return {
      outcome: 'blocked',
      text: `${id} is disabled, so any tool gate that it has here blocks every call, and any guard fails every run`,
    };
  const lost = routedCommands(manifest).find(
    (one) => (admits(tool_gates, one) || admits(guards, one)) && givesCommand(old, one) && !givesCommand(grant, one),
  );
  const text = `${id} loses ${lost}, so every call fails if that is a tool gate here, and every run if it is a guard`;
  return lost === undefined ? undefined : { outcome: 'degraded', text };
}

function affectedEnvironments(before: Config | undefined, after: Config): Consequence[] {
  return [...after.environments.values()].flatMap(({ id, plugins }) =>
    plugins
      .flatMap((plugin) => interceptLoss(plugin, before, after) ?? [])
      .map((loss) => ({ plugin: publishedName(environmentSubject(id)), ...loss })),
  );
}

/** No health probe runs while the grant withholds its command, so the plugin is then never rolled back. */
function unprobedPlugins(before: Config | undefined, after: Config): Consequence[] {
  const withheldProbe = (side: Config | undefined, id: string): string | undefined => {
    const [command, grant] = [side?.plugins.get(id)?.health?.command, side?.grants.get(id)];
    return command && grant && !grant.disabled && !givesCommand(grant, command) ? command : undefined;
  };
  return [...after.plugins.keys()].flatMap((plugin) => {
    const command = withheldProbe(after, plugin);
    const text = `its grant does not give ${command}, so its health probe does not run, and no bad release is rolled back`;
    const isNews = (): boolean => !withheldProbe(before, plugin) || touched(plugin, before, after).manifest;
    return command && isNews() ? { plugin, outcome: 'unprobed', text } : [];
  });
}

export function consequences(prediction: Prediction): Consequence[] {
  const [before, after] = [prediction.base?.config, prediction.head.config];
  return [...affectedPlugins(prediction), ...unprobedPlugins(before, after), ...affectedEnvironments(before, after)];
}
