// How a plan words what a Service gives, and each change to that.
import { ALLOWANCES, droppedOrigins } from '../../schemas/allowances.js';
import type { Grant, HttpService, Service } from '../../schemas/documents.js';
import { groupBy } from '../../schemas/group.js';
import { hostText, mayReach } from '../../schemas/hosts.js';
import { coveredByPatterns, hasLiteralStar } from '../../schemas/http-paths.js';
import { forCommand, hasOwnList } from '../../schemas/http-rules.js';
import { TOOLCHAIN_LIMITS } from '../../schemas/limits.js';
import { type Difference, type Rule, type Rules, shown } from '../plan/difference.js';

export function reachOf({ kind: _kind, api_version: _version, id: _id, http, ...others }: Service): string {
  const { proxy, acp } = others;
  if (proxy)
    return `connections to ${proxy.hosts.map(hostText).join(', ') || 'no host'}${proxy.allow_private ? ', at private addresses too' : ''}`;
  if (acp) return shown({ acp: { ...acp, hosts: acp.hosts.map(hostText) } });
  if (!http) return shown(others);
  const { methods, origin, paths, credential, ...more } = http;
  const carried = credential ? `with the credential ${shown(credential.from)}` : 'with no credential';
  const rest = Object.keys(more).length > 0 ? `, ${shown(more)}` : '';
  return `${methods.join(', ')} on ${origin} at ${paths.map(pathText).join(', ')}, ${carried}${rest}`;
}

const pathText = (pattern: string): string =>
  hasLiteralStar(pattern) ? `${shown(pattern)} (has a * that is NO wildcard)` : shown(pattern);

/** A new kind of allowance does not compile until it has a row. */
const WORDING: Record<(typeof ALLOWANCES)[number]['key'], Pick<Rule, 'noun' | 'show'>> = {
  methods: { noun: 'method' },
  paths: { noun: 'path', show: pathText },
  read: { noun: 'reading of' },
  plugins: { noun: 'proposals for' },
  hosts: { noun: 'host', show: hostText },
  permit: { noun: 'permission for' },
};

/** One method or path pattern that one command may use. */
type CommandAllowance = { command: string } & ({ method: string } | { path: string });

const COMMAND_ALLOWANCES: Rule = {
  noun: 'in',
  more: 'gains',
  show: (one: CommandAllowance) =>
    `${one.command}, the ${'path' in one ? `path ${pathText(one.path)}` : `method ${one.method}`}`,
  coveredBy(list: CommandAllowance[]) {
    const withPaths = list.filter((one) => 'path' in one);
    const byCommand = [...groupBy(withPaths, ({ command }) => command)];
    const tests = new Map(byCommand.map(([command, own]) => [command, coveredByPatterns(own.map(({ path }) => path))]));
    return (item: CommandAllowance) => 'path' in item && tests.get(item.command)?.(item.path) === true;
  },
};

export const SERVICE_RULES: Rules = {
  ...Object.fromEntries(
    ALLOWANCES.map(({ type, key, coveredBy }): [string, Rule] => [
      `${type}.${key}`,
      { ...WORDING[key], more: 'gains', coveredBy },
    ]),
  ),
  'http.origin': { noun: 'origin', more: 'gains', replaced: 'gains' },
  'http.commands': COMMAND_ALLOWANCES,
  'http.credential': { noun: 'credential', more: 'gains' },
  'toolchain.limits.*': { noun: 'limit', more: 'gains' },
  'acp.secrets.*': { noun: 'secret', more: 'gains' },
  'model.base_url': { noun: 'address', more: 'gains', replaced: 'gains' },
  'model.models': { noun: 'model', more: 'gains' },
  'model.default': { noun: 'default model', more: 'changes' },
  'model.key': { noun: 'key', more: 'gains' },
  'proxy.allow_private': { noun: 'private addresses', more: 'gains' },
};

/** What each command may use, where either side gives it a list of its own. Any other list changes with the Service's. */
function commandAllowances(http: HttpService, other: HttpService | undefined): CommandAllowance[] {
  return Object.keys({ ...http.commands, ...other?.commands }).flatMap((command) => {
    const listOf = (key: 'methods' | 'paths'): string[] =>
      [http, other].some((side) => side && hasOwnList(side, command, key)) ? forCommand(http, command)[key] : [];
    return [
      ...listOf('methods').map((method) => ({ command, method })),
      ...listOf('paths').map((path) => ({ command, path })),
    ];
  });
}

/** A Service's section with its defaults spelt out, since dropping a line can widen it. */
export function serviceView({ http, toolchain, model }: Partial<Service> = {}, other: Partial<Service> = {}): object {
  return {
    ...(http && { http: { ...http, commands: commandAllowances(http, other.http) } }),
    ...(toolchain &&
      other.toolchain && { toolchain: { ...toolchain, limits: { ...TOOLCHAIN_LIMITS, ...toolchain.limits } } }),
    ...(model && other.model && { model: { ...model, default: model.models[0] } }),
  };
}

/** The origins that an http Service of the grant has checked so far, and whose connections may now go to one of its proxies. */
export function uncheckedOrigins(before: Grant | undefined, after: Grant | undefined): Difference[] {
  const services = after?.service_documents ?? [];
  return droppedOrigins(before?.service_documents, services).flatMap((origin) =>
    services
      .filter(({ proxy }) => proxy?.hosts.some((host) => mayReach(host, origin)))
      .map(({ id }): Difference => {
        const text = `unchecked connections to ${origin}, through the proxy Service ${id}`;
        return { effect: 'gains', field: 'services', text, before: null, after: origin };
      }),
  );
}
