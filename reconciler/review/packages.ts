// The packages that come, go or change between two archives of a server.
import type { Problem } from '../../schemas/errors.js';
import { groupBy } from '../../schemas/group.js';
import type { Package } from '../../schemas/server.js';
import { keysOf } from './authority.js';

export interface PackageChanges {
  added: string[];
  removed: string[];
  changed: string[];
}

export function packageChanges(before: Package[] | Problem, after: Package[] | Problem): PackageChanges | Problem {
  if ('code' in after) return after;
  if ('code' in before) return before;
  const [old, fresh] = [before, after].map((side) => groupBy(side, ({ name }) => name));
  const versionsOf = (copies: Package[]): string =>
    [...new Set(copies.map(({ version }) => version))].sort().join(' and ');
  const found: PackageChanges = { added: [], removed: [], changed: [] };
  const altered: string[] = [];
  for (const name of keysOf(old, fresh)) {
    const [was = [], now = []] = [old?.get(name), fresh?.get(name)];
    const [from, to] = [versionsOf(was), versionsOf(now)];
    const isAltered = now.some(({ version, files }) => {
      const alike = was.filter((one) => one.version === version);
      return alike.length > 0 && !alike.some((one) => one.files === files);
    });
    if (was.length === 0) found.added.push(`${name} ${to}`);
    else if (now.length === 0) found.removed.push(`${name} ${from}`);
    else if (isAltered)
      altered.push(`${name} ${from === to ? to : `${from} → ${to}`} (other files under the same version)`);
    else if (from !== to) found.changed.push(`${name} ${from} → ${to}`);
  }
  return { ...found, changed: [...altered, ...found.changed] };
}
