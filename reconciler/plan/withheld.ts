// R4 past a hold. The grants of a commit behind a held one may carry that one's changes, so none of them counts.
// What counts is the difference that the commit itself makes, and only where it takes away.
import { mapAllowances } from '../../schemas/allowances.js';
import type { Grant, Service } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import type { GrantsRead } from '../load/config.js';
import { withServices } from '../load/services.js';
import { narrowed, revocations } from './revocations.js';

/** One commit's narrowing of one grant. */
export interface Withholding {
  from: Grant;
  to: Grant;
}

export function withholdings(parent: GrantsRead, commit: GrantsRead, current: Grant[]): Withholding[] {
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

function serviceWithout(service: Service, { from, to }: Withholding): Service {
  const [before, after] = [from, to].map((grant) => grant.service_documents?.find(({ id }) => id === service.id));
  return mapAllowances(service, (items, listOf) => {
    const [had = [], has = had] = [listOf(before), listOf(after)];
    return same(had, has) ? items : has;
  });
}

/** `grant`, less what was taken away. */
export function withhold(grant: Grant, withholding: Withholding): Grant {
  const { from, to } = withholding;
  const listed =
    grant.commands && from.commands && to.commands ? without(grant.commands, from.commands, to.commands) : to.commands;
  const left = {
    ...grant,
    disabled: to.disabled && !from.disabled,
    capabilities: without(grant.capabilities, from.capabilities, to.capabilities),
    services: without(grant.services, from.services, to.services),
    commands: same(from.commands ?? null, to.commands ?? null) ? undefined : listed,
  };
  return narrowed(grant, [left], grant.service_documents?.map((service) => serviceWithout(service, withholding)) ?? []);
}

export function withholdAll(grant: Grant, all: Withholding[]): Grant {
  const after = all.filter(({ from }) => from.plugin === grant.plugin).reduce(withhold, grant);
  return same(after, grant) ? grant : after;
}
