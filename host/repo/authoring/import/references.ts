// The references that clients put into their configs: ${env:NAME}, ${NAME:-default}, ${input:ID}, ${workspaceFolder} and so on.
import { homedir } from 'node:os';
import { resolve, sep } from 'node:path';
import type { ClientEntry } from '../../../clients/entries.js';

export const REFERENCE = /\$\{(?:(env|input):)?([\w.-]+)(?::-([^}]*))?\}/g;

/** Puts in what the references to folders stand for, and leaves the others. */
export function withFolders(text: string, { project }: ClientEntry): string {
  const folders = {
    workspaceFolder: project,
    workspaceRoot: project,
    CLAUDE_PROJECT_DIR: project,
    PWD: project,
    userHome: homedir(),
    HOME: homedir(),
    pathSeparator: sep,
  };
  const known = new Map(Object.entries(folders));
  return text
    .replace(/^~(?=\/|$)/, homedir)
    .replace(REFERENCE, (whole, _kind, name: string) => known.get(name) ?? whole);
}

/** The file that the client would find at this path. */
export function pathOf(text: string, entry: ClientEntry): string {
  const expanded = (one: string): string =>
    withFolders(one, entry).replace(
      REFERENCE,
      (whole, _kind, name: string, otherwise?: string) => process.env[name] ?? otherwise ?? whole,
    );
  return resolve(entry.project, expanded(entry.cwd ?? '.'), expanded(text));
}
