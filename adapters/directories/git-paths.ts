// Where git takes a checkout's settings and hooks from. A tool that could change those could run commands as the developer.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { orUndefined } from '../fallible.js';

function textOf(file: string): string {
  return orUndefined(() => (statSync(file).isFile() ? readFileSync(file, 'utf8') : '')) ?? '';
}

/** Absolute paths: the git folders that a `.git` file names, the folder in `core.hooksPath`, and the hooks that are links. */
export function gitPaths(root: string): string[] {
  const named = /^gitdir: *(.*\S)/.exec(textOf(join(root, '.git')))?.[1];
  const own = resolve(root, named ?? '.git');
  const common = resolve(own, textOf(join(own, 'commondir')).trim());
  const settings = textOf(join(common, 'config')).matchAll(/^\s*hookspath\s*=\s*"?([^"\r\n#;]*[^"\s#;])/gim);
  const hooks = orUndefined(() => readdirSync(join(common, 'hooks'), { withFileTypes: true })) ?? [];
  return [
    ...(named === undefined ? [] : [own, common]),
    ...[...settings].map(([, path = '']) => resolve(root, path)),
    ...hooks.filter((hook) => hook.isSymbolicLink()).map(({ name }) => join(common, 'hooks', name)),
  ];
}
