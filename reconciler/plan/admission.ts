// The problems that a plugin's documents show without running anything. `validate`, `plan` and the gate share these checks.
import {
  type Contract,
  type Grant,
  type Manifest,
  routedCommands,
  SERVICE_TYPES,
  typeOf,
  type Verifier,
} from '../../schemas/documents.js';
import { problem, type Problem } from '../../schemas/errors.js';
import { serverProblem } from '../../schemas/server.js';
import { grantProblem, label, runtimeProblem, ungranted } from '../../station/registry/admission.js';
import type { Registry } from '../../station/registry/registry.js';
import { addressProblem } from '../load/artifact.js';
import type { Config } from '../load/config.js';
import { toolchainProblem } from '../load/source.js';
import { type Change, isCandidate } from './changes.js';
import { type Judges, judgesOf, requiredVerifiers } from './judges.js';
import type { Objections } from './proposal.js';
import { pluginSubject } from './subject.js';

/** A verifier that lists its contracts must also list the proposal schema of each that names one. */
function supports(verifier: Verifier, { id, proposal_schema }: Contract): boolean {
  const fits = (entry: NonNullable<Verifier['supports']>[number]): boolean =>
    typeof entry === 'string'
      ? entry === id && proposal_schema === undefined
      : entry.contract === id && entry.proposal_schemas.includes(proposal_schema ?? '');
  return verifier.supports?.some(fits) ?? true;
}

/** Why these judges could not pass this manifest, whatever their verifiers said. */
export function judgesProblem(manifest: Manifest, judges: Judges): Problem | undefined {
  const { id: contract, target_kinds, proposal_schema } = judges.contract;
  if (!target_kinds.includes(manifest.target_kind)) {
    const message = `${label(manifest)} is of the kind ${manifest.target_kind}, and the contract ${contract} admits only ${target_kinds.join(', ')}`;
    return problem('target_kind_unlisted', message);
  }
  const verifiers = requiredVerifiers(judges, manifest).map(({ verifier }) => verifier);
  if (verifiers.length === 0)
    return problem('no_verifier_applies', `no verifier of the contract ${contract} applies to ${label(manifest)}`);
  const unwilling = verifiers.find((verifier) => !supports(verifier, judges.contract));
  const schema = proposal_schema === undefined ? '' : ` with the proposal schema ${proposal_schema}`;
  if (unwilling)
    return problem(
      'contract_unsupported',
      `the verifier ${unwilling.id} does not support the contract ${contract}${schema}`,
    );
  return verifiers.map(runtimeProblem).find(Boolean);
}

/** The first thing wrong with a manifest of `config`. `rivalFor` names any other plugin that would own a command. */
export function manifestProblem(
  config: Config,
  manifest: Manifest,
  rivalFor: (command: string) => string | undefined,
): Problem | undefined {
  const grant: Grant | null = config.grants.get(manifest.id) ?? null;
  const at = (found: Problem | undefined, ...path: string[]): Problem | undefined =>
    found && { ...found, ...config.locate(manifest, ...path) };

  const unrunnable =
    at(runtimeProblem(manifest) ?? serverProblem(manifest, grant ?? undefined), 'runtime') ??
    addressProblem(config, manifest);
  if (unrunnable) return unrunnable;
  const authority = grantProblem(manifest, grant);
  if (!grant) return at(authority, 'id');
  if (authority) {
    const hint = `add it to ${config.locate(grant).file} in a reviewed commit, or drop the request`;
    if (ungranted(manifest, grant).length === 0)
      return at(
        { ...authority, hint: `if it is meant, run \`station add plugin:${manifest.id}\`, and review the grant` },
        'url',
      );
    return at({ ...authority, hint }, 'capabilities', ...ungranted(manifest, grant).slice(0, 1));
  }
  for (const command of routedCommands(manifest)) {
    const rival = rivalFor(command);
    if (rival)
      return at(
        problem('command_taken', `${label(manifest)} declares ${command}, which belongs to ${rival}`),
        'commands',
        command,
      );
  }
  return at(judgesProblem(manifest, judgesOf(config, manifest.id)), 'target_kind');
}

/** The problems that a new station would find with the config's plugins before it ran anything. */
export function admissionProblems(config: Config): Problem[] {
  const owners = new Map<string, string>();
  return [...config.plugins.values()].flatMap((manifest) => {
    const found = manifestProblem(config, manifest, (command) => owners.get(command));
    for (const command of manifest.commands) owners.set(command, owners.get(command) ?? manifest.id);
    return found ?? [];
  });
}

/** The `moving` plugins count as serving. So does one that is revoked on this station alone, or no fix could land beside it. */
export function requirementProblem(
  registry: Registry,
  config: Config,
  manifest: Manifest,
  moving?: Set<string>,
): Problem | undefined {
  const absent = manifest.requires.find(
    (plugin) => !moving?.has(plugin) && (registry.serving(plugin)?.grant.disabled ?? true),
  );
  if (absent === undefined) return undefined;
  return problem(
    'requirement_unmet',
    `${label(manifest)} requires ${absent}, which does not serve`,
    config.locate(manifest, 'requires', absent),
  );
}

/** What the documents say against these changes, judging each manifest against the station as it would be after all of them. */
export function documentObjections(registry: Registry, config: Config, changes: Change[]): Objections {
  const moving = new Set(changes.map(({ plugin }) => plugin));
  const claimed = new Map<string, string>();
  const rivalFor = (command: string): string | undefined => {
    const owner = registry.owner(command);
    return owner !== undefined && !moving.has(owner) ? owner : claimed.get(command);
  };
  const objections: Objections = new Map();
  for (const { plugin, manifest } of changes.filter(isCandidate)) {
    const found =
      manifestProblem(config, manifest, rivalFor) ??
      toolchainProblem(config, manifest) ??
      requirementProblem(registry, config, manifest, moving);
    if (found) objections.set(pluginSubject(plugin), found);
    for (const command of manifest.commands) claimed.set(command, plugin);
  }
  return objections;
}

/** A grant's service that its plugin cannot call. A station accepts that, since a later version may request the capability. */
export function unusableServices(config: Config, manifest: Manifest): Problem[] {
  const grant = config.grants.get(manifest.id);
  if (!grant) return [];
  return (grant.service_documents ?? []).flatMap((service) => {
    const capability = SERVICE_TYPES[typeOf(service)];
    if (manifest.capabilities.includes(capability)) return [];
    const message = `the grant of ${manifest.id} gives the service ${service.id}, but ${label(manifest)} cannot use it without requesting ${capability}`;
    return problem('service_unusable', message, config.locate(grant, 'services', service.id));
  });
}
