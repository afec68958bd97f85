// Refuses a pattern of an environment's `workspace` that git would accept and that would match nothing. Its author would
// believe a file to be hidden.
import type { Environment } from '../../schemas/documents.js';
import { isException, liftsDefault, type PathLists } from '../../schemas/workspace-policy.js';
import { type Fault, shown } from './violations.js';

const MISTAKES: [RegExp, string, string][] = [
  [/\p{Cc}/u, 'holds a line break or another control character', 'write each pattern as an item of its own'],
  [/^#/, 'would be read as a comment', 'write \\# for a name that starts with #'],
  [/^\s|^!\s|[^\\]\s$/, 'starts or ends with a space', 'remove the space'],
  [/^(?:!|\/|!\/)$/, 'names no file', 'write * for every file'],
  [
    /^!?~\/|(?:^!?|\/)\.\.?(?:\/|$)|\/\//,
    'is not a path from the top of the folder',
    'write /NAME for a file at the top, and NAME for one at any depth',
  ],
  [/\\(?:[\w.]|$)|\w\\\*/, 'holds a backslash', 'put / between folders'],
  [/\{.*,.*\}/, 'holds braces, which .gitignore does not expand', 'write one pattern for each name'],
  [/(?<!\\)\[[^\]]*$/, 'has a [ without its ]', 'write \\[ for a name that holds one'],
];

function mistakeIn(
  kind: keyof PathLists,
  pattern: string,
  earlier: string[],
): [what: string, hint: string] | undefined {
  const [, what, hint = ''] = MISTAKES.find(([mistake]) => mistake.test(pattern)) ?? [];
  if (what) return [what, hint];
  if (!isException(pattern) || liftsDefault(kind, pattern) || !earlier.every(isException)) return undefined;
  return [
    'lifts no default, and follows no pattern to which it could be an exception',
    'name the file, as in "!.npmrc"',
  ];
}

export function patternFaults({ workspace }: Environment): Fault[] {
  return (['hide', 'protect'] as const).flatMap((kind) =>
    (workspace?.[kind] ?? []).flatMap((pattern, index, all): Fault[] => {
      const [what, hint] = mistakeIn(kind, pattern, all.slice(0, index)) ?? [];
      const path = ['workspace', kind, String(index)];
      return what ? [{ code: 'value_invalid', message: `the pattern ${shown(pattern)} ${what}`, path, hint }] : [];
    }),
  );
}
