// Resolves a run's environment (E2), with the plugins that its caller added and the live versions that its hooks announced.
import { hashOf } from '../../schemas/digest.js';
import type { Environment } from '../../schemas/documents.js';
import { StationError } from '../../schemas/errors.js';
import type { RunFact } from '../../schemas/run.js';
import type { Live, LiveMember } from '../environment/environments.js';
import { resolve, type PluginLookup } from '../environment/resolve.js';
import type { Station } from '../station.js';
import type { Guest } from './log.js';
import type { RunState } from './state.js';

export function versionOf({ environments }: Station, { environment, live_versions }: RunState): string {
  const now = environments.get(environment);
  return hashOf([now && environments.version(now), [...live_versions]]);
}

function withGuests(environment: Environment, guests: Guest[]): Environment {
  const sections = guests.flatMap(({ manifest, config }) =>
    config === undefined ? [] : [[manifest.id, config] as const],
  );
  return {
    ...environment,
    plugins: [...environment.plugins, ...guests.map(({ manifest }) => manifest.id)],
    config: { ...environment.config, ...Object.fromEntries(sections) },
  };
}

export async function resolveRun({ environments, registry }: Station, state: RunState, guests: Guest[]): Promise<Live> {
  const environment = environments.require(state.environment);
  if (!environment.agent)
    throw new StationError('agent_missing', `the environment ${environment.id} has no agent section`);
  const serving = environments.lookup();
  const lookup: PluginLookup<LiveMember> = {
    ...serving,
    async member(plugin) {
      const guest = guests.find(({ manifest }) => manifest.id === plugin);
      if (!guest) return serving.member(plugin);
      const policy = registry.guestPolicy(plugin);
      const { manifest, generation } = guest;
      const description = registry.description(plugin, generation);
      return policy && { ...policy, manifest, generation, description, guest: true };
    },
    ask(member, config) {
      const version = state.live_versions.get(member.manifest.id);
      return serving.ask(
        member,
        version === undefined ? config : { ...(Object(config) as object), $live_version: version },
      );
    },
  };
  return resolve(withGuests(environment, guests), lookup);
}

export function resolvedFact(version: string, { members, tools }: Live): RunFact {
  const plugins = members.map(({ member: { manifest, generation } }) => ({
    plugin: manifest.id,
    generation,
    sha256: manifest.sha256,
  }));
  return { type: 'resolved', version, cast: plugins, tools: tools.map(({ name }) => name) };
}
