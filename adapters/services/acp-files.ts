// Serves an agent's `fs/*` requests from the same files that it sees on disk.
import { isUtf8 } from 'node:buffer';
import { lstatSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { messageOf, StationError } from '../../schemas/errors.js';
import { foldersAbove, pathBelow } from '../../schemas/folders.js';
import { LIMITS } from '../../schemas/limits.js';
import { PathRules } from '../../schemas/path-rules.js';
import type { Directory, FileBroker } from '../../station/ports/folders.js';
import type { ServiceContext } from '../../station/ports/services.js';
import { orUndefined } from '../fallible.js';

/** Paths are relative to the workspace. */
export interface TextFiles {
  read(path: string): Promise<string>;
  write(path: string, text: string): Promise<unknown>;
}

/** A copy can hold no link or special file, so each path in it leads where it says. */
function filesOfCopy(root: string, broker: FileBroker): TextFiles {
  const rules = new PathRules(broker.lists);
  const inside = (given: string): string => {
    const path = pathBelow(root, resolve(root, given));
    if (!path) throw new StationError('path_invalid', `${given} is not a file of the workspace`);
    return path;
  };
  const exists = (path: string): boolean => orUndefined(() => lstatSync(join(root, path))) !== undefined;
  return {
    async read(given) {
      const path = inside(given);
      if (rules.hides(path, 'file')) {
        broker.noteRead({ kind: 'read', path, refusal: 'path_hidden' });
        throw new StationError('path_hidden', `${path} is hidden`);
      }
      const bytes = orUndefined(() => readFileSync(join(root, path)));
      if (!bytes) throw new StationError('file_missing', `there is no file ${path}`);
      broker.noteRead({ kind: 'read', path });
      if (!isUtf8(bytes)) throw new StationError('file_not_text', `${path} is not UTF-8 text`);
      return bytes.toString();
    },
    async write(given, text) {
      const path = inside(given);
      if (Buffer.byteLength(text) > LIMITS.file_bytes)
        throw new StationError('file_too_large', `${path} would be over ${LIMITS.file_bytes} bytes`);
      // The broker must hear of each new folder too.
      for (const folder of foldersAbove(path).filter((one) => !exists(one)))
        broker.change({ kind: 'write', path: folder, type: 'folder' }, () => true);
      broker.change({ kind: 'write', path, type: 'file' }, () => {
        try {
          mkdirSync(dirname(join(root, path)), { recursive: true });
          writeFileSync(join(root, path), text);
          return true;
        } catch (error) {
          throw new StationError('file_operation_failed', `${path}: ${messageOf(error)}`);
        }
      });
    },
  };
}

/**
 * While an agent may write a copy, the allocation lacks its changes, and the call holds the allocation's turn, for which an
 * effect would wait for ever. So then the copy is used. Elsewhere each request is an effect of the caller.
 */
export function textFiles({ path: root, writable, broker }: Directory, { file }: ServiceContext): TextFiles {
  if (!file || !broker) throw new StationError('capability_denied', 'an agent needs a workspace');
  if (writable && !broker.isLiveFolder) return filesOfCopy(root, broker);
  return {
    read: async (path) => String(await file({ kind: 'read', path })),
    write: (path, text) => file({ kind: 'write', path, text }),
  };
}
