// E3. A bound limits what a plugin may contribute. If `bound` omits a field, the plugin may contribute nothing of that kind.
import type { Bound, Contributions, IdBound } from '../../schemas/documents.js';

/** If a bound has both a namespace and a list, an id must match both. */
export function admits({ any, namespace, exact }: IdBound = {}, id: string): boolean {
  if (namespace === undefined && !exact) return any === true;
  return (
    (namespace === undefined || id.startsWith(`${namespace.replace(/\.$/, '')}.`)) && (exact?.includes(id) ?? true)
  );
}

/** The first contribution that the bound does not admit, as the bound's field and the contribution's id. */
export function pastBound(
  bound: Bound,
  { tools, state_keys, action_kinds, hooks, tool_gates, guards }: Contributions,
): [keyof Bound, string] | undefined {
  const commands = (items: { command: string }[]): string[] => items.map(({ command }) => command);
  const actual = {
    tools: tools.map(({ name, command }) => name ?? command),
    state_keys,
    action_kinds,
    tool_gates: commands(tool_gates),
    guards: commands(guards),
  };
  for (const axis of Object.keys(actual) as (keyof typeof actual)[]) {
    const stray = actual[axis].find((id) => !admits(bound[axis], id));
    if (stray !== undefined) return [axis, stray];
  }
  const hook = hooks.find(({ point }) => !bound.hooks?.includes(point));
  return hook && ['hooks', hook.point];
}
