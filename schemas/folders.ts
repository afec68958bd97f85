/** `a/b/c` gives `a` and `a/b`. */
export function foldersAbove(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** `path` as seen from `folder`, if it is that folder or lies in it. Both are absolute and normal. */
export function pathBelow(folder: string, path: string): string | undefined {
  const prefix = folder.endsWith('/') ? folder : `${folder}/`;
  return `${path}/`.startsWith(prefix) ? path.slice(prefix.length) : undefined;
}
