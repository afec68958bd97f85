// How a change to an environment's `workspace` key changes what its tools may do to files.
import type { Environment } from '../../schemas/documents.js';
import { same } from '../../schemas/json.js';
import { type Difference, shown } from '../plan/difference.js';

const ACCESS = { hide: 'reading', protect: 'changing' } as const;

function listDifferences(kind: keyof typeof ACCESS, before: string[], after: string[]): Difference[] {
  const field = `workspace.${kind}`;
  const one = (pattern: string, added: boolean): Difference => ({
    effect: added === pattern.startsWith('!') ? 'gains' : 'loses',
    field,
    text: `${ACCESS[kind]} of ${shown(pattern.replace(/^!/, ''))}`,
    before: added ? null : pattern,
    after: added ? pattern : null,
  });
  const [kept, keptInOrder] = [before.filter((it) => after.includes(it)), after.filter((it) => before.includes(it))];
  // The last pattern that matches decides, so moving one past an exception can uncover a file.
  const reordered = kept.some((pattern) => pattern.startsWith('!')) && !same(kept, keptInOrder);
  return [
    ...after.filter((pattern) => !before.includes(pattern)).map((pattern) => one(pattern, true)),
    ...before.filter((pattern) => !after.includes(pattern)).map((pattern) => one(pattern, false)),
    ...(reordered
      ? [
          {
            effect: 'gains' as const,
            field,
            text: `whatever the new order of ${kind} uncovers: ${shown(after)}`,
            before,
            after,
          },
        ]
      : []),
  ];
}

export function workspaceDifferences(before: Environment | undefined, after: Environment | undefined): Difference[] {
  if (!after) return [];
  const [was, now] = [before?.workspace, after.workspace];
  const flag = (gains: boolean, field: string, text: string): Difference[] => [
    { effect: gains ? 'gains' : 'loses', field, text, before: was?.mode ?? null, after: now?.mode ?? null },
  ];
  const [wasLive, live] = [was?.mode === 'live', now?.mode === 'live'];
  return [
    ...(wasLive === live
      ? []
      : flag(live, 'workspace.mode', "live workspace: its tools work in the caller's folder itself")),
    ...((before ? !was !== !now : !now)
      ? flag(!now, 'workspace', 'access to the files that are hidden or protected by default')
      : []),
    ...listDifferences('hide', was?.hide ?? [], now?.hide ?? []),
    ...listDifferences('protect', was?.protect ?? [], now?.protect ?? []),
  ];
}
