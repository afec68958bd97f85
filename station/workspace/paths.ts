import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';

/** The longest name that common file systems take. */
const NAME_BYTES = 255;

function fault(path: string, parts: string[]): string | undefined {
  if (Buffer.byteLength(path) > LIMITS.path_bytes) return `is longer than ${LIMITS.path_bytes} bytes`;
  if (path.startsWith('/') || parts.includes('..')) return 'leaves the allocation';
  if (parts.length === 0 || path.endsWith('/')) return 'names no file';
  if (/[\\\p{Cc}\p{Cs}]/u.test(path)) return 'holds a backslash or a control character';
  if (parts.length > LIMITS.nesting_depth) return `is more than ${LIMITS.nesting_depth} folders deep`;
  if (parts.some((part) => Buffer.byteLength(part) > NAME_BYTES)) return `has a name over ${NAME_BYTES} bytes`;
  return undefined;
}

/** The one spelling of a path inside an allocation. Every such path is also safe to create under a directory. */
export function workspacePath(path: string): string {
  const parts = path.split('/').filter((part) => part !== '' && part !== '.');
  const found = fault(path, parts);
  if (found) throw new StationError('path_invalid', `the path ${JSON.stringify(clip(path, 200))} ${found}`);
  return parts.join('/');
}

/** Why an allocation cannot hold this path, if it cannot. */
export function pathFault(path: string): string | undefined {
  return fault(path, path.split('/'));
}
