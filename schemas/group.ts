/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item>(items: Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key) ?? [];
    group.push(item);
    groups.set(key, group);
  }
  return groups;
}

/** For the fields of a query or a form, where a name may come several times. */
export function valuesByName(fields: [name: string, value: string][]): Record<string, string[]> {
  const groups = [...groupBy(fields, ([name]) => name)];
  return Object.fromEntries(groups.map(([name, all]) => [name, all.map(([, value]) => value)]));
}
