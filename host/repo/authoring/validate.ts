import { downloads } from '../../../adapters/artifacts/downloads.js';
import { directoryTree } from '../../../adapters/git/directory.js';
import { addressProblem, readArtifact } from '../../../reconciler/load/artifact.js';
import type { Config } from '../../../reconciler/load/config.js';
import { byPlace } from '../../../reconciler/load/file.js';
import { Loader } from '../../../reconciler/load/load.js';
import { toolchainProblem } from '../../../reconciler/load/source.js';
import { choiceHint } from '../../../reconciler/load/violations.js';
import { admissionProblems, unusableServices } from '../../../reconciler/plan/admission.js';
import { isAddress } from '../../../schemas/address.js';
import { problem, type Problem, problemOf } from '../../../schemas/errors.js';
import { bumpProblem } from './bump.js';
import { unusableKeys } from './signer-keys.js';
import { sourceProblem } from './source-digest.js';

/** A misspelt command would leave the one that was meant with all of its Service. */
function strayCommands(config: Config): Problem[] {
  return [...config.services.values()].flatMap((service) => {
    const holders = [...config.grants.values()].filter(({ services }) => services.includes(service.id));
    const declared = holders.flatMap(({ plugin }) => config.plugins.get(plugin)?.commands ?? []);
    const stray = Object.keys(service.http?.commands ?? {}).filter(
      (command) => declared.length > 0 && !declared.includes(command),
    );
    return stray.map((command) =>
      problem('reference_dangling', `${service.id} narrows ${command}, which no plugin that holds it declares`, {
        ...config.locate(service, 'http', 'commands', command),
        hint: choiceHint(command, declared),
      }),
    );
  });
}

/** Runs every check of a config repo that needs no station. */
export async function validate(dir: string): Promise<{ config: Config | undefined; problems: Problem[] }> {
  const tree = await directoryTree(dir);
  const { config, problems } = await new Loader().load(tree);
  if (!config) return { config, problems };
  const found = [...admissionProblems(config), ...(await unusableKeys(config)).values()];
  for (const environment of config.environments.values())
    if (environment.callers && !environment.identity) {
      const message = `${environment.id} has callers, but station.yaml names no identity provider, so none of them can sign in`;
      found.push(
        problem('reference_dangling', message, {
          ...config.locate(environment, 'callers'),
          hint: 'add `identity` to station.yaml',
        }),
      );
    }
  for (const manifest of config.plugins.values()) {
    const mistyped = toolchainProblem(config, manifest);
    if (mistyped) found.push(mistyped);
    found.push(...unusableServices(config, manifest));
    const bump = await bumpProblem(tree, config, manifest);
    if (bump?.code === 'bump_unfinished') found.push(bump);
  }
  found.push(...strayCommands(config));
  for (const pinned of [...config.plugins.values(), ...config.verifiers.values()]) {
    const denied = pinned.kind === 'Verifier' && addressProblem(config, pinned);
    if (denied) found.push(denied);
    if (!isAddress(pinned.artifact))
      await readArtifact({ tree, config, downloads }, pinned).catch((error: unknown) => found.push(problemOf(error)));
    const source = pinned.kind === 'Plugin' && (await sourceProblem(tree, config, pinned));
    if (source) found.push(source);
  }
  if (found.length === 0 && config.environments.size > 0) {
    found.push(...(await (await import('./dry-run.js')).environmentProblems({ tree, config, downloads })));
  }
  return { config, problems: found.sort(byPlace) };
}
