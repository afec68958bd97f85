// R4 past a hold. The grants of a commit behind a held one may carry that one's changes, so none of them counts.
// What counts is the difference that the commit itself makes, and only where it takes away.
import { mapAllowances } from '../../schemas/allowances.js';
import type { Environment, Grant, Service } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import { narrowedEnvironment, withdrawals } from './environments.js';
import type { Config, GrantsRead } from '../load/config.js';
import { withServices } from '../load/services.js';
import { narrowed, revocations } from './revocations.js';

/** One commit's narrowing of one grant. */
export interface Withholding {
  from: Grant;
  to: Grant;
}

/** All that one commit takes away. */
export interface Taken {
  grants: Withholding[];
  environments: { from: Environment; to: Environment }[];
}

export function takenBy(parent: GrantsRead, commit: GrantsRead, current: Grant[]): Taken {
  const environments = parent.environments.documents.flatMap((from) =>
    withdrawals(commit.environments, [from]).map((to) => ({ from, to })),
  );
  return { grants: withholdings(parent, commit, current), environments };
}

function withholdings(parent: GrantsRead, commit: GrantsRead, current: Grant[]): Withholding[] {
  const services = new Map(parent.services.documents.map((service) => [service.id, service]));
  // A held commit could break or delete a grant, so that writing it anew seems to take nothing away.
  const has = ({ documents }: GrantsRead, { plugin }: Grant): boolean =>
    documents.some((grant) => grant.plugin === plugin);
  const rewritten = current.filter((grant) => !has(parent, grant) && has(commit, grant));
  const before = [...parent.documents.map((written) => withServices(written, services)), ...rewritten];
  return before.flatMap((from) => revocations(commit, [from]).map((to) => ({ from, to })));
}

function without<Item>(items: Item[], from: Item[], to: Item[]): Item[] {
  return items.filter((item) => !from.includes(item) || to.includes(item));
}

/** For a list whose absence means "all". */
function leftOf(
  items: string[] | undefined,
  from: string[] | undefined,
  to: string[] | undefined,
): string[] | undefined {
  if (same(from ?? null, to ?? null)) return items;
  return items && from && to ? without(items, from, to) : to;
}

function serviceWithout(service: Service, { from, to }: Withholding): Service {
  const [before, after] = [from, to].map((grant) => grant.service_documents?.find(({ id }) => id === service.id));
  return mapAllowances(service, (items, listOf) => {
    const [had = [], has = had] = [listOf(before), listOf(after)];
    return same(had, has) ? items : has;
  });
}

/** `grant`, less what was taken away. */
function withhold(grant: Grant, withholding: Withholding): Grant {
  const { from, to } = withholding;

  const left = {
    ...grant,
    disabled: to.disabled && !from.disabled,
    capabilities: without(grant.capabilities, from.capabilities, to.capabilities),
    secrets: Object.fromEntries(
      Object.entries(grant.secrets).filter(
        ([name]) => !Object.hasOwn(from.secrets, name) || Object.hasOwn(to.secrets, name),
      ),
    ),
    services: without(grant.services, from.services, to.services),
    commands: leftOf(grant.commands, from.commands, to.commands),
  };
  return narrowed(grant, [left], grant.service_documents?.map((service) => serviceWithout(service, withholding)) ?? []);
}

export function withholdAll(grant: Grant, taken: Taken[]): Grant {
  const after = taken
    .flatMap(({ grants }) => grants)
    .filter(({ from }) => from.plugin === grant.plugin)
    .reduce(withhold, grant);
  return same(after, grant) ? grant : after;
}

export function withholdTools(environment: Environment, taken: Taken[]): Environment {
  const after = taken
    .flatMap(({ environments }) => environments)
    .filter(({ from }) => from.id === environment.id)
    .reduce((current, { from, to }) => {
      const only = leftOf(current.only ?? current.tools, from.only ?? from.tools, to.only ?? to.tools);
      return narrowedEnvironment(current, [{ ...current, only, withdrawn: to.withdrawn }]);
    }, environment);
  return same(after, environment) ? environment : after;
}

/** The config to plan for: that of the trusted commit, less what has been taken away behind it. */
export function lessTaken(config: Config, taken: Taken[]): Config {
  if (taken.length === 0) return config;
  const grants = new Map([...config.grants].map(([id, grant]) => [id, withholdAll(grant, taken)]));
  return {
    ...config,
    grants,
    environments: new Map([...config.environments].map(([id, one]) => [id, withholdTools(one, taken)])),
  };
}
