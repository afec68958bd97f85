import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';

export function requireFileFits(path: string, size: number): void {
  if (size > LIMITS.file_bytes)
    throw new StationError('file_too_large', `${path} would have ${size} bytes; the limit is ${LIMITS.file_bytes}`);
}

export function requireRoom(what: string, files: number, size: number): void {
  if (files > LIMITS.allocation_files)
    throw new StationError('allocation_too_large', `${what} would hold more than ${LIMITS.allocation_files} files`);
  if (size > LIMITS.allocation_bytes)
    throw new StationError('allocation_too_large', `${what} would hold more than ${LIMITS.allocation_bytes} bytes`);
}
