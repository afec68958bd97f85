// Which files a process may open. Whatever a ruleset does not allow is denied.
import { closeSync, existsSync, fstatSync, openSync, readFileSync } from 'node:fs';
import { getSystemErrorName } from 'node:util';
import { SYSTEM_FILES, SYSTEM_FOLDERS } from './environment.js';
import { attempt, call, O_PATH, words } from './linux.js';

const [EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, REMOVE_DIR, REMOVE_FILE] = [1, 2, 4, 8, 0x10, 0x20];
const [MAKE_DIR, MAKE_REG, REFER, TRUNCATE] = [0x80, 0x100, 0x2000, 0x4000];
const OF_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE;

/** The kernel runs only a file that the process may also read. */
export const RUN = EXECUTE | READ_FILE;
export const READ = RUN | READ_DIR;
export const WRITE = READ | WRITE_FILE | REMOVE_DIR | REMOVE_FILE | MAKE_DIR | MAKE_REG | REFER | TRUNCATE;

export function landlockAbi(): number {
  const abi = attempt('landlock_create_ruleset', 0, 0, 1);
  if (abi >= 2) return abi;
  const found = abi < 0 ? `has no Landlock, or has it turned off (${getSystemErrorName(abi)})` : 'has only Landlock 1';
  throw new Error(`the kernel ${found}; Linux 5.19 or later is needed, with landlock among its security modules`);
}

/** Node and its shared libraries, wherever they are installed, and nothing that lies beside them. */
function nodeFiles(): Set<string> {
  return new Set([process.execPath, ...(readFileSync('/proc/self/maps', 'utf8').match(/\/.*\.so[.\d]*$/gm) ?? [])]);
}

/** What every process may read. */
export function systemPaths(): string[] {
  return [...SYSTEM_FOLDERS, ...SYSTEM_FILES, ...nodeFiles(), '/dev/null'].filter(existsSync);
}

/** A new ruleset already allows reading the system's programs and libraries. */
export class Ruleset {
  readonly #handled: number;
  readonly #descriptor: number;

  constructor(abi: number) {
    // Version 3 added truncation, 4 TCP, 5 device control, and 6 signals and abstract sockets.
    this.#handled = abi >= 5 ? 0xffff : abi >= 3 ? 0x7fff : 0x3fff;
    const attributes = words(this.#handled, abi >= 4 ? 3 : 0, abi >= 6 ? 3 : 0);
    this.#descriptor = call('landlock_create_ruleset', attributes, attributes.length, 0);
    for (const path of systemPaths()) this.allow(path, READ);
    this.allow('/dev/null', WRITE);
  }

  allow(path: string, access: number): void {
    const descriptor = openSync(path, O_PATH);
    const possible = fstatSync(descriptor).isDirectory() ? this.#handled : this.#handled & OF_FILES;
    call('landlock_add_rule', this.#descriptor, 1, words(access & possible, descriptor), 0);
    closeSync(descriptor);
  }

  enforce(): void {
    call('landlock_restrict_self', this.#descriptor, 0);
  }
}
