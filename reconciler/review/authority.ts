// Finds who gains or loses what, and which judges get weaker. A field without a rule still shows, in plainer words.
import { sha256, short } from '../../schemas/digest.js';
import type { BlackoutWindow, Contract, Manifest, RemoteAccess, Signer } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import { limitsFor } from '../../schemas/limits.js';
import { secretsIn } from '../../schemas/remote.js';
import type { Config } from '../load/config.js';
import { GRANT_RULES } from '../narrow/fields.js';
import { type Difference, differences, type Impact, type Rules, shown } from '../plan/difference.js';
import { type Judges, judgesOf, requiredVerifiers } from '../plan/judges.js';
import { callerDifferences, roleDifferences } from './callers.js';
import { commandGains } from './commands.js';
import { reachOf, SERVICE_RULES, serviceView, uncheckedOrigins } from './services.js';
import { builderDifferences, toolDifferences } from './tools.js';
import { workspaceDifferences } from './workspace.js';

export interface Finding extends Difference {
  /** `plugin notes`, `service github`, `station`. */
  subject: string;
}

function signerText({ name, role, key, plugins }: Signer): string {
  const blob = /^\S+ (\S+)$/.exec(key)?.[1];
  const print = blob
    ? `SHA256:${Buffer.from(sha256(Buffer.from(blob, 'base64')), 'hex')
        .toString('base64')
        .replace(/=+$/, '')}`
    : `OpenPGP block ${short(sha256(key))}`;
  return `${shown(name)} (${role}${plugins.length > 0 ? ` of ${plugins.join(', ')}` : ''}, ${print})`;
}

function windowText({ from, to, days, time_zone }: BlackoutWindow): string {
  return `${from} to ${to} ${time_zone}${days ? ` on ${days.join(', ')}` : ''}`;
}

const STATION: Rules = {
  signers: { noun: 'signer', more: 'gains', by: 'key', show: signerText },
  'signers.plugins': { noun: 'plugin', more: 'gains' },
  unsigned: { noun: 'changes by unsigned commits', more: 'gains' },
  'retention.data_days': { noun: 'days for which inputs and outputs are kept', more: 'changes' },
  'retention.record_days': { noun: 'days for which records of calls are kept', more: 'changes' },
  'retention.max_mib': { noun: 'MiB above which the oldest records are deleted', more: 'changes' },
  'identity.issuer': { noun: 'users of the identity provider', more: 'gains', replaced: 'gains' },
  'identity.audience': { noun: 'tokens for the audience', more: 'gains', replaced: 'gains' },
  artifact_sources: { noun: 'artifact source', more: 'gains' },
  blackout_windows: { noun: 'blackout window', more: 'stronger', show: windowText },
};

const ENVIRONMENT: Rules = {
  'agent.model': { noun: 'runs that ask the model Service', more: 'gains', replaced: 'gains' },
  'agent.max_steps': { noun: 'steps of a run', more: 'gains' },
};

const CONTRACT: Rules = {
  required_verifiers: { noun: 'verifier', more: 'stronger', by: 'id' },
  'required_verifiers.when_claimed': { noun: 'only when claimed', more: 'weaker' },
  target_kinds: { noun: 'admitted kind', more: 'weaker' },
};

interface KindRules {
  noun: string;
  judges: boolean;
  rules: Rules;
  show?: (document: never) => string;
}

/** Keyed by the kind's name in a Config. A kind that is not listed counts as authority. */
const KIND_RULES: Record<string, KindRules> = {
  services: { noun: 'service', judges: false, show: reachOf, rules: SERVICE_RULES },
  environments: { noun: 'environment', judges: false, rules: ENVIRONMENT },
  contracts: { noun: 'contract', judges: true, rules: CONTRACT },
  verifiers: { noun: 'verifier', judges: true, rules: {} },
  suites: {
    noun: 'suite',
    judges: true,
    rules: {
      cases: { noun: 'case', more: 'stronger', by: 'name' },
      accept: { noun: 'accepted difference', more: 'weaker' },
    },
  },
};

const MOST_SEVERE_FIRST: Impact[] = ['gains', 'weaker', 'changes', 'loses', 'stronger'];

export function keysOf(...maps: (Map<string, unknown> | undefined)[]): string[] {
  return [...new Set(maps.flatMap((map) => [...(map?.keys() ?? [])]))].sort();
}

/** A document that comes or goes. */
function ofWhole(effect: Impact, text: string, before?: object, after?: object): Difference {
  return { effect, field: '', text, before: before ?? null, after: after ?? null };
}

function about(subject: string, found: Difference[]): Finding[] {
  return found.map((difference) => ({ subject, ...difference }));
}

function remoteView({ url, headers, oauth }: RemoteAccess): object {
  const signIn = oauth && { ...oauth, account: undefined, shared_account: oauth.account === 'shared' };
  const headersThat = (holdSecrets: boolean): object | undefined => {
    const chosen = Object.entries(headers).filter(([, value]) => secretsIn(value).length > 0 === holdSecrets);
    return chosen.length > 0 ? Object.fromEntries(chosen) : undefined;
  };
  return { url, headers: headersThat(true), plain_headers: headersThat(false), oauth: signIn };
}

type GrantDocuments = Pick<Config, 'grants' | 'plugins' | 'services'>;

/** A grant with its defaults spelt out, since dropping a line can widen it as much as adding one. */
export function grantFindings(id: string, before: GrantDocuments | undefined, after: GrantDocuments): Finding[] {
  const [old, fresh] = [before?.grants.get(id), after.grants.get(id)];
  if (old === fresh && before?.plugins.get(id) === after.plugins.get(id)) return [];
  const view = (config: GrantDocuments | undefined): object | undefined => {
    const [grant, manifest] = [config?.grants.get(id), config?.plugins.get(id)];
    if (!grant) return undefined;
    const { plugin: _plugin, service_documents: _documents, keep_data, state, remote, ...written } = grant;
    const runtime = (manifest ?? after.plugins.get(id) ?? before?.plugins.get(id))?.runtime ?? 'javascript';
    const secrets = Object.keys(grant.secrets).length > 0 ? grant.secrets : undefined;
    const defaults = old &&
      fresh && {
        any_command: !grant.commands,
        limits: limitsFor(runtime, grant.limits),
        processes: grant.processes ?? 1,
      };
    const limits = Object.keys(grant.limits).length > 0 ? grant.limits : undefined;
    return {
      ...written,
      unrecorded_data: keep_data === false,
      shared_state: state === 'shared',
      remote: remote && remoteView(remote),
      limits,
      secrets,
      commands: grant.commands ?? manifest?.commands,
      ...defaults,
    };
  };
  const newly_requested = after.plugins
    .get(id)
    ?.capabilities.filter((one) => [old, fresh].every((grant) => grant?.capabilities.includes(one)))
    .filter((one) => !before?.plugins.get(id)?.capabilities.includes(one));
  const show = (name: string): string => {
    const service = after.services.get(name) ?? before?.services.get(name);
    return service ? `${name}: ${reachOf(service)}` : name;
  };
  const isUndeclared = (name: string): boolean | undefined =>
    fresh?.commands?.includes(name) && after.plugins.get(id)?.commands.includes(name) === false;
  const showCommand = (name: string): string => `${shown(name)}${isUndeclared(name) ? ' (not in its manifest)' : ''}`;
  const rules: Rules = {
    ...GRANT_RULES,
    services: { noun: 'service', more: 'gains', show },
    commands: { noun: 'command', more: 'gains', show: showCommand },
  };
  const found = differences(rules, view(before), { ...view(after), newly_requested });
  if (found.length === 0 && !old !== !fresh) found.push(ofWhole(fresh ? 'gains' : 'loses', 'a grant', old, fresh));
  const ofCommands = commandGains(
    { manifest: before?.plugins.get(id), grant: old },
    { manifest: after.plugins.get(id), grant: fresh },
  );
  return about(`plugin ${id}`, [...found, ...uncheckedOrigins(old, fresh), ...ofCommands]);
}

function documentsOf(config: Config | undefined, name: string): Map<string, object> | undefined {
  const kindFiles: unknown = config && Reflect.get(config, name);
  return kindFiles instanceof Map ? (kindFiles as Map<string, object>) : undefined;
}

function kindFindings(name: string, before: Config | undefined, after: Config): Finding[] {
  const { noun = name.replace(/s$/, ''), rules = {}, show } = KIND_RULES[name] ?? {};
  const [old, fresh] = [documentsOf(before, name), documentsOf(after, name)];
  return keysOf(old, fresh).flatMap((id) => {
    const [was, now] = [old?.get(id), fresh?.get(id)];
    if (was === now) return [];
    const holders = [...after.grants.values()].filter(({ services }) => name === 'services' && services.includes(id));
    const held = holders.length > 0 ? ` (held by ${holders.map(({ plugin }) => plugin).join(', ')})` : '';
    const subject = `${noun} ${id}${held}`;
    const content = (side: object | undefined): object => ({
      ...side,
      ...serviceView(side, side === was ? now : was),
      id: undefined,
      plugin: undefined,
      workspace: undefined,
      callers: undefined,
      identity: undefined,
      model_document: undefined,
      ...(was && now && { calls_per_minute: undefined, tools: undefined, input_refs: undefined }),
    });
    if ((was && now) || name === 'suites') return about(subject, differences(rules, content(was), content(now)));
    const text = now
      ? `new, ${show?.(now as never) ?? shown({ ...content(now), kind: undefined, api_version: undefined })}`
      : 'removed';
    return about(subject, [ofWhole('changes', text, was, now)]);
  });
}

/** A plugin can escape a verifier with no judge being edited: by moving to another contract, or dropping a claim. */
function requirementFindings(id: string, before: Config | undefined, after: Config): Finding[] {
  const [old, fresh] = [before?.plugins.get(id), after.plugins.get(id)];
  if (!before || !old || !fresh) return [];
  const [was, now] = [judgesOf(before, id), judgesOf(after, id)];
  if (was.contract.id === now.contract.id && same(old.claims, fresh.claims)) return [];
  const demands = (judges: Judges, manifest: Manifest): Partial<Contract> => ({
    required_verifiers: requiredVerifiers(judges, manifest).map(({ requirement }) => requirement),
  });
  return about(`plugin ${id}`, differences(CONTRACT, demands(was, old), demands(now, fresh)));
}

function environmentFindings(id: string, before: Config | undefined, after: Config): Finding[] {
  const [old, fresh] = [before?.environments.get(id), after.environments.get(id)];
  return about(`environment ${id}`, [
    ...toolDifferences([old, before?.plugins], [fresh, after.plugins]),
    ...callerDifferences(old, fresh),
    ...workspaceDifferences(old, fresh),
  ]);
}

/** A builder that moves to another contract gets what that one gives. */
function builderFindings(id: string, before: Config | undefined, after: Config): Finding[] {
  const [was, now] = [before, after].map((side) => side?.contracts.get(side.services.get(id)?.builder?.contract ?? ''));
  return was?.id === now?.id ? [] : about(`service ${id}`, builderDifferences(was, now));
}

function inOrder(findings: Finding[]): Finding[] {
  return findings.sort((a, b) => MOST_SEVERE_FIRST.indexOf(a.effect) - MOST_SEVERE_FIRST.indexOf(b.effect));
}

export function authorityChanges(
  before: Config | undefined,
  after: Config,
): { authority: Finding[]; judges: Finding[] } {
  const ofKinds = (judges: boolean): Finding[] =>
    Object.keys(after)
      .filter((name) => documentsOf(after, name) && !['plugins', 'grants', 'invalid'].includes(name))
      .filter((name) => (KIND_RULES[name]?.judges ?? false) === judges)
      .flatMap((name) => kindFindings(name, before, after));
  const [was, now] = [before, after].map(
    (config) => config && { ...config.station, ui: undefined, unsigned: !config.station.signers },
  );
  return {
    authority: inOrder([
      ...about('station', [...differences(STATION, was, now), ...roleDifferences(before?.station, after.station)]),
      ...keysOf(before?.grants, after.grants).flatMap((id) => grantFindings(id, before, after)),
      ...ofKinds(false),
      ...keysOf(before?.environments, after.environments).flatMap((id) => environmentFindings(id, before, after)),
      ...keysOf(after.services).flatMap((id) => builderFindings(id, before, after)),
      ...keysOf(after.contracts).flatMap((id) =>
        about(`contract ${id}`, builderDifferences(before?.contracts.get(id), after.contracts.get(id))),
      ),
    ]),
    judges: inOrder([
      ...ofKinds(true),
      ...keysOf(after.plugins).flatMap((id) => requirementFindings(id, before, after)),
    ]),
  };
}
