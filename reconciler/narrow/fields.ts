// R4. How each field of a grant narrows, and how people are shown that. A new field does not compile until it has a row.
import { droppedOrigins, narrowService } from '../../schemas/allowances.js';
import { type Grant, type RuntimeName, type Service, typeOf } from '../../schemas/documents.js';
import { mayReach } from '../../schemas/hosts.js';
import { same } from '../../schemas/json.js';
import { type CallLimits, limitsFor } from '../../schemas/limits.js';
import { narrowRemote } from '../../schemas/remote.js';
import { type Rules, shown } from '../plan/difference.js';

interface Field<Value> {
  /** `current`, less whatever none of the `written` values gives. It never gains anything. */
  narrow(current: Value, written: Value[], runtime: RuntimeName): Value;
  /** `current`, less only the difference between `from` and `to`. Without this, a field that differs narrows to `to`. */
  subtract?(current: Value, from: Value, to: Value): Value;
  /** What the plugin "may no longer" do. */
  lost(before: Value, after: Value): string[];
  /** How `station plan` words a change to the field. */
  plan: Rules;
}

function listOf<Item extends string>(verb: string, plan: Rules): Field<Item[]> {
  return {
    narrow: (current, written) => current.filter((item) => written.some((list) => list.includes(item))),
    subtract: (current, from, to) => current.filter((item) => !from.includes(item) || to.includes(item)),
    lost: (before, after) => before.filter((item) => !after.includes(item)).map((item) => `${verb} ${item}`),
    plan,
  };
}

/** The keys in which `from` and `to` differ, with their values before and after. */
function changedKeys(from: object = {}, to: object = {}): [key: string, from: unknown, to: unknown][] {
  return Object.keys({ ...from, ...to })
    .map((key): [string, unknown, unknown] => [key, Reflect.get(from, key), Reflect.get(to, key)])
    .filter(([, was, now]) => !same(was, now));
}

function subtractKeys<Value extends object>(current: Value, from: object | undefined, to: object | undefined): Value {
  const changed = Object.fromEntries(changedKeys(from, to).map(([key, , now]) => [key, now]));
  return Object.fromEntries(
    Object.entries({ ...current, ...changed }).filter(([, value]) => value !== undefined),
  ) as Value;
}

const commandList = listOf<string>('serve', { commands: { noun: 'command', more: 'gains' } });

/** A grant without the list gives every command. */
const commands: Field<Grant['commands']> = {
  narrow(current, written, runtime) {
    const lists = written.filter((list) => list !== undefined);
    if (written.length === 0 || lists.length < written.length) return current;
    return commandList.narrow(current ?? [...new Set(lists.flat())].sort(), lists, runtime);
  },
  subtract: (current, from, to) => (current && from && to ? commandList.subtract?.(current, from, to) : to),
  lost: (before, after = []) =>
    before
      ? commandList.lost(before, after)
      : [`serve any command${after.length > 0 ? ` but ${after.join(' and ')}` : ''}`],
  plan: { ...commandList.plan, any_command: { noun: 'any command that a later version declares', more: 'gains' } },
};

/** A limit that a grant leaves out has its runtime's default, so dropping a line can lower it. */
const limits: Field<Grant['limits']> = {
  narrow(current, written, runtime) {
    const held = limitsFor(runtime, current);
    const lowered = (Object.keys(held) as (keyof CallLimits)[]).flatMap((key) => {
      const [highest] = written.toSorted((a, b) => limitsFor(runtime, b)[key] - limitsFor(runtime, a)[key]);
      return highest && limitsFor(runtime, highest)[key] < held[key] ? [[key, highest[key]] as const] : [];
    });
    return subtractKeys(current, current, { ...current, ...Object.fromEntries(lowered) });
  },
  subtract: subtractKeys,
  lost: (before, after) =>
    changedKeys(before, after).map(([key, , now]) =>
      now === undefined ? `exceed the default ${key}` : `exceed ${key}: ${shown(now)}`,
    ),
  plan: { 'limits.*': { noun: 'limit', more: 'gains' } },
};

const sectionOf = (service: Service | undefined): object | undefined => service?.[typeOf(service)];
const serviceIn = (services: Service[] | undefined, id: string): Service | undefined =>
  services?.find((service) => service.id === id);

/** The documents of the grant's services. `plan` shows a change to one under that service. */
const service_documents: Field<Grant['service_documents']> = {
  narrow: (current, written) =>
    current?.map((service) =>
      narrowService(
        service,
        written.flatMap((list) => list?.filter(({ id }) => id === service.id) ?? []),
      ),
    ),
  subtract: (current, from, to) =>
    current?.map((service) => {
      const [was, now] = [sectionOf(serviceIn(from, service.id)), sectionOf(serviceIn(to, service.id))];
      return now ? { ...service, [typeOf(service)]: subtractKeys(sectionOf(service) ?? {}, was, now) } : service;
    }),
  lost: (before, after = []) =>
    after.flatMap((service) =>
      changedKeys(sectionOf(serviceIn(before, service.id)), sectionOf(service)).flatMap(([key, was, now]) => {
        if (key === 'commands')
          return changedKeys(was as object, now as object).map(
            ([command]) => `use as much of the service ${service.id} in ${command}`,
          );
        const items = Array.isArray(was) && Array.isArray(now) ? was.filter((item) => !now.includes(item)) : [key];
        return items.map((item) => (key === 'hosts' ? `reach ${item}` : `use ${item} of the service ${service.id}`));
      }),
    ),
  plan: {},
};

const remote: Field<Grant['remote']> = {
  narrow: narrowRemote,
  lost(before, after) {
    if (!after) return [`reach ${before?.url}`];
    const origins = before?.oauth?.origins.filter((origin) => !after.oauth?.origins.includes(origin)) ?? [];
    return [
      ...changedKeys(before?.headers, after.headers).map(([name]) => `be sent the header ${name}`),
      ...(before?.oauth && !after.oauth ? ['be sent OAuth tokens'] : origins.map((origin) => `sign in at ${origin}`)),
    ];
  },
  plan: {
    'remote.url': { noun: 'remote address', more: 'gains', replaced: 'gains' },
    'remote.headers.*': { noun: 'header', more: 'gains' },
    // Only the server knows whether such a header gives more or less.
    'remote.plain_headers.*': { noun: 'header', more: 'changes' },
    'remote.oauth.issuer': { noun: 'OAuth sign-in at', more: 'gains', replaced: 'gains' },
    'remote.oauth.shared_account': { noun: 'one OAuth account for all callers', more: 'gains' },
    'remote.oauth.scopes': { noun: 'OAuth scope', more: 'gains' },
    'remote.oauth.origins': { noun: 'OAuth endpoints at', more: 'gains' },
  },
};

type FieldName = Exclude<keyof Grant, '$schema' | 'kind' | 'api_version' | 'plugin'>;

const FIELDS: { [Name in FieldName]: Field<Grant[Name]> } = {
  disabled: {
    narrow: (current, written) => current || written.every(Boolean),
    lost: () => ['run'],
    plan: { disabled: { noun: 'the right to run at all (disabled)', more: 'loses' } },
  },
  capabilities: listOf('use', {
    capabilities: { noun: 'capability', more: 'gains' },
    newly_requested: { noun: 'use of the already granted capability', more: 'gains' },
  }),
  commands,
  services: listOf('call the service', { services: { noun: 'service', more: 'gains' } }),
  service_documents,
  // A secret that served all callers goes at once when each is to give their own, and the other way round.
  secrets: {
    narrow: (current, written) =>
      Object.fromEntries(
        Object.entries(current).filter(([name, { per_caller }]) =>
          written.some((given) => Object.hasOwn(given, name) && given[name]?.per_caller === per_caller),
        ),
      ),
    subtract: subtractKeys,
    lost: (before, after) => changedKeys(before, after).map(([name]) => `hold the secret ${name}`),
    plan: { 'secrets.*': { noun: 'secret', more: 'gains' } },
  },
  remote,
  state: {
    narrow: (current, written) => (written.includes('shared') ? current : undefined),
    lost: () => ['share its state between callers'],
    plan: { shared_state: { noun: 'one state for all callers (state: shared)', more: 'gains' } },
  },
  processes: {
    narrow(current, written) {
      const most = Math.min(current ?? 1, Math.max(1, ...written.map((one) => one ?? 1)));
      return most > 1 ? most : undefined;
    },
    lost: (_before, after = 1) => [`exceed processes: ${after}`],
    plan: { processes: { noun: 'processes for one caller', more: 'gains' } },
  },
  intercepts: {
    narrow: (current, written) => current && written.some(Boolean),
    lost: () => ["intercept other plugins' calls"],
    plan: {
      intercepts: { noun: "hooks and tool gates on other plugins' calls, and guards (intercepts)", more: 'gains' },
    },
  },
  limits,
  keep_data: {
    narrow: (current, written) => (written.length > 0 && written.every((keeps) => keeps === false) ? false : current),
    lost: () => ['have its inputs and outputs kept'],
    plan: { unrecorded_data: { noun: 'calls whose inputs and outputs are not kept (keep_data)', more: 'gains' } },
  },
  // A contract gives no authority. It chooses the judges, so a change to it waits for its proposal.
  contract: { narrow: (current) => current, lost: () => [], plan: {} },
};

const ROWS = Object.entries(FIELDS) as [FieldName, Field<unknown>][];

export const GRANT_RULES: Rules = Object.fromEntries(ROWS.flatMap(([, { plan }]) => Object.entries(plan)));

/** The documents of the services that are left. A proxy loses the hosts whose requests only a lost http Service has checked. */
function servicesLeft({ services, service_documents }: Grant): Grant['service_documents'] {
  if (services.length === 0) return undefined;
  const left = service_documents?.filter(({ id }) => services.includes(id));
  const origins = droppedOrigins(service_documents, left);
  const stays = (host: string): boolean => !origins.some((origin) => mayReach(host, origin));
  return left?.map((service) =>
    service.proxy ? { ...service, proxy: { ...service.proxy, hosts: service.proxy.hosts.filter(stays) } } : service,
  );
}

/**
 * `current`, less what `written` no longer gives. A valid config has one written grant for a plugin. Where a mistake
 * left several, only what all of them remove is sure to be meant.
 */
export function narrowGrant(current: Grant, written: Grant[], runtime: RuntimeName): Grant {
  const writtenAs = (name: FieldName): unknown[] => written.map((grant) => grant[name]);
  const fields = ROWS.map(([name, field]) => [name, field.narrow(current[name], writtenAs(name), runtime)] as const);
  const grant: Grant = { ...current, ...Object.fromEntries(fields) };
  return { ...grant, service_documents: servicesLeft(grant) };
}

/** `current`, less only what was removed between `from` and `to`. */
export function subtractGrant(current: Grant, from: Grant, to: Grant, runtime: RuntimeName): Grant {
  const changed = ROWS.filter(([name]) => !same(from[name], to[name]));
  const fields = changed.map(
    ([name, field]) => [name, field.subtract ? field.subtract(current[name], from[name], to[name]) : to[name]] as const,
  );
  return narrowGrant(current, [{ ...current, ...Object.fromEntries(fields) }], runtime);
}

/** What a plugin "may no longer" do, now that `before` has narrowed to `after`. */
export function lostAuthority(before: Grant, after: Grant): string[] {
  const changed = ROWS.filter(([name]) => !same(before[name], after[name]));
  // The first row is `disabled`, which says it all.
  return changed
    .slice(0, after.disabled && !before.disabled ? 1 : undefined)
    .flatMap(([name, field]) => field.lost(before[name], after[name]));
}
