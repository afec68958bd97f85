// Resolves the environments of a working tree, in a disposable station.
import { failureOf, located, proposedLookup } from '../../../reconciler/gate/dry-run.js';
import { readArtifact, type ArtifactSources } from '../../../reconciler/load/artifact.js';
import { RESOLVE } from '../../../schemas/documents.js';
import type { Problem } from '../../../schemas/errors.js';
import { DisposableStation } from '../../../station/disposable.js';
import type { Member, PluginLookup } from '../../../station/environment/resolve.js';
import { withPorts } from '../../ports.js';

/** Only a plugin that has a `resolve` is run, and with no capabilities. Descriptions decide nothing, so none is asked for. */
export function environmentProblems(sources: ArtifactSources): Promise<Problem[]> {
  const { config } = sources;
  return withPorts(async (ports) => {
    const { artifacts, environments } = new DisposableStation(ports);
    const lookup: PluginLookup<Member> = {
      ...proposedLookup(environments, new Map()),
      async member(plugin) {
        const [manifest, grant] = [config.plugins.get(plugin), config.grants.get(plugin)];
        if (!manifest || !grant) return undefined;
        if (manifest.commands.includes(RESOLVE)) artifacts.put((await readArtifact(sources, manifest)).bytes);
        return { manifest, grant: { ...grant, disabled: false }, description: { api_version: 1, commands: [] } };
      },
    };
    const problems: Problem[] = [];
    for (const environment of config.environments.values()) {
      const failure = await failureOf(environment, lookup);
      if (failure) problems.push(located(config, environment, failure));
    }
    return problems;
  });
}
