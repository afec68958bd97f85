import { posix } from 'node:path';
import { isAddress } from '../../schemas/address.js';
import { StationError } from '../../schemas/errors.js';
import { shown } from './violations.js';
import type { TreeEntry } from '../ports.js';

/** The one spelling of a path that leads from the config root to somewhere in the repository. */
export function repositoryPath(root: string, path: string): string {
  const outside = (why: string): StationError => new StationError('path_outside', `${shown(path)} ${why}`);
  if (isAddress(path)) throw outside('is an address, not a path');
  if (/^([a-z]:)?[/\\]|^~\//i.test(path)) throw outside('is an absolute path');
  if (/[\\\p{Cc}]/u.test(path))
    throw new StationError('value_invalid', `${shown(path)} holds a backslash or a control character`, {
      hint: 'put / between the parts of a path, on every system',
    });
  const fromTop = posix.join(root, path);
  if (fromTop === '..' || fromTop.startsWith('../')) throw outside('leaves the repository');
  return posix.relative(posix.join('/', root), posix.join('/', fromTop)) || '.';
}

/** Whether `file`, below the config root, is also below `folder`, which may be above that root. */
export function isWithin(file: string, folder: string): boolean {
  return file.startsWith(`${folder}/`) || folder.split('/').every((part) => part === '.' || part === '..');
}

export function irregular({ path, kind }: TreeEntry, wanted: 'file' | 'folder'): string {
  return `${path} is a ${kind === 'link' ? 'symbolic link' : kind}, not a plain ${wanted}`;
}
