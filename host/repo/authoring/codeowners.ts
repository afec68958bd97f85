// Generates CODEOWNERS: operators own everything in a config root, except the folders that plugin authors change.
import type { ForgeKind } from '../../../adapters/forges/forge.js';
import { OPERATOR_FOLDERS } from '../../../reconciler/load/kinds.js';

const PROPOSED = ['plugins', 'artifacts', 'sources'];

const HEADER = [
  '# Operators review whatever gives authority or judges a plugin, and the files that enforce this.',
  '# It binds only once the branch is protected and requires their approval.',
];

/** Gitea's patterns are Go regular expressions, in which a backslash would need escaping twice. */
function giteaPatterns(prefix: string, guards: string[]): string[] {
  if (!prefix) return [`!(${PROPOSED.join('|')})/.*`];
  const literal = (path: string): string => path.replaceAll('.', '[.]');
  // A negated rule would claim the rest of the repository, and Go has no lookahead.
  return [`${literal(prefix)}([^/]*|([.][^/]*|${OPERATOR_FOLDERS.join('|')})/.*)`, ...guards.map(literal)];
}

/** `root` is from the top of the repository. `guards` are the files outside it that enforce review. */
export function codeowners(forge: ForgeKind, root: string, owners: string[], guards: string[]): string {
  const prefix = root ? `${root}/` : '';
  const owned = (pattern: string): string => [pattern, ...owners].join(' ');
  const rules =
    forge === 'gitea'
      ? giteaPatterns(prefix, guards).map(owned)
      : [
          ...(root ? [prefix, ...guards].map((path) => `/${path}`) : ['*']).map(owned),
          // On GitHub a later line with no owner frees a path; GitLab has exclusions.
          ...PROPOSED.map((folder) => `${forge === 'gitlab' ? '!' : ''}/${prefix}${folder}/`),
        ];
  return `${[...HEADER, ...rules].join('\n')}\n`;
}
