// The workspace as an agent has it on disk. The agent holds secrets, which the caller must not get through its files.
import { chmodSync, lstatSync, readFileSync, readlinkSync, realpathSync, unlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf, problemOf, StationError } from '../../schemas/errors.js';
import { PathRules } from '../../schemas/path-rules.js';
import type { Secret } from '../../station/ports/credentials.js';
import type { Directory, FileBroker, FileOperation } from '../../station/ports/folders.js';
import { orUndefined } from '../fallible.js';

/** Agents take variables, hooks and servers to run from these files of a project. So each is hidden if the caller may write it. */
const AGENT_SETTINGS =
  '.claude .codex .cursor .gemini .qwen .opencode opencode.json opencode.jsonc .mcp.json .env'.split(' ');

/** Keeps `written` the present paths of the files and links that were written, after an operation that succeeded. */
function track(written: Set<string>, operation: FileOperation): void {
  const { kind, path } = operation;
  if (kind === 'write' && operation.type !== 'folder') written.add(path);
  if (kind === 'remove') written.delete(path);
  if (kind !== 'move') return;
  const renames = (from: string, to: string): [string, string][] =>
    (written.has(from) ? [from] : [...written].filter((one) => one.startsWith(`${from}/`))).map((one) => [
      one,
      to + one.slice(from.length),
    ]);
  const moved = [...renames(path, operation.to), ...(operation.exchange ? renames(operation.to, path) : [])];
  for (const [before] of moved) written.delete(before);
  for (const [, after] of moved) written.add(after);
}

/** It is synchronous, so that no other plugin can put a link on the way to the file after the check. */
function scrubFile(file: string, scrub: Secret['scrub']): void {
  if (orUndefined(() => realpathSync.native(dirname(file))) !== dirname(file)) return;
  const stats = orUndefined(() => lstatSync(file));
  if (stats?.isSymbolicLink() && scrub(readlinkSync(file)) !== readlinkSync(file)) unlinkSync(file);
  if (!stats?.isFile()) return;
  const text = readFileSync(file, 'latin1');
  const clean = scrub(text);
  if (clean === text) return;
  chmodSync(file, 0o600);
  writeFileSync(file, clean, { encoding: 'latin1', flush: true });
  chmodSync(file, stats.mode & 0o777);
}

/** Scrubs what the agent wrote once `work` has settled, which must be after the agent's end. A copy is captured only then. */
export async function withAgentDirectory<Result>(
  workspace: Directory,
  scrub: Secret['scrub'],
  work: (onDisk: Directory) => Promise<Result>,
): Promise<Result> {
  const { broker } = workspace;
  if (!broker) throw new StationError('capability_denied', 'an agent needs a workspace');
  const rules = new PathRules(broker.lists);
  const unprotected = AGENT_SETTINGS.filter((name) => !rules.protects(name, 'file'));
  const written = new Set<string>();
  let withheld: string | undefined;
  const guarded: FileBroker = {
    ...broker,
    lists: { ...broker.lists, hide: [...broker.lists.hide, unprotected] },
    noteRead(read) {
      const path = scrub(read.path);
      if (read.refusal === 'path_hidden' && !rules.hides(read.path, 'link')) withheld = path;
      broker.noteRead({ ...read, path });
    },
    change(operation, perform) {
      const name = operation.kind === 'move' ? operation.to : operation.path;
      if (scrub(name) !== name) throw new StationError('path_protected', "a file's name may not hold a secret");
      broker.change(operation, () => {
        const done = perform();
        if (done) track(written, operation);
        return done;
      });
    },
  };
  try {
    return await work({ ...workspace, broker: guarded });
  } catch (error) {
    if (withheld === undefined || problemOf(error).code !== 'acp_failed') throw error;
    const why = `it may not read ${withheld}, which its caller can change`;
    throw new StationError('acp_failed', `${messageOf(error)} (${why})`, {
      hint: "remove the file, or protect it in the environment's workspace section",
    });
  } finally {
    for (const path of written) scrubFile(join(workspace.path, path), scrub);
  }
}
