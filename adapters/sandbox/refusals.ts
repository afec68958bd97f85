// Errors that explain why a program could not be started.
import { existsSync, readSync, realpathSync } from 'node:fs';
import { constants } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { StationError } from '../../schemas/errors.js';
import { clip } from '../../schemas/text.js';
import type { Confinement } from '../../station/ports/sandbox.js';
import { SYSTEM_FOLDERS } from './environment.js';
import { withFile } from '../files.js';

const { ENOENT, ENOEXEC, EACCES } = constants.errno;

export function stepFailed(step: string, reason: string): StationError {
  return new StationError('sandbox_unavailable', `the sandbox could not set up ${step}: ${reason}`);
}

/** Reads 256 bytes, as the kernel does for a #! line. */
function firstLine(program: string): string {
  const head = Buffer.alloc(256);
  const size = withFile(program, 'r', (file) => readSync(file, head));
  return head.toString('utf8', 0, size).replace(/\n.*/s, '');
}

const invalid = (why: string, hint: string): StationError =>
  new StationError('artifact_invalid', `the program cannot be started: ${why}`, { hint });

/** Checks for the problems that execve would not report. */
export function checkStart({ argv: [program], cwd: { path: cwd, broker } }: Confinement): void {
  const realCwd = `${realpathSync.native(cwd)}/`;
  const shared = SYSTEM_FOLDERS.find((folder) => realCwd.startsWith(`${folder}/`));
  if (shared)
    throw new StationError('sandbox_unavailable', `${cwd} is under ${shared}, which every confined process may read`, {
      hint: broker?.isLiveFolder ? 'work in a folder elsewhere' : "move the station's home",
    });
  if (!existsSync(program)) throw invalid(`${program} does not exist`, 'install it, or correct the path');
  if (/^#!.*\r$/.test(firstLine(program)))
    throw invalid('its #! line ends in a carriage return (CRLF)', 'save the script with LF line endings');
}

export function execFailed(program: string, errno: number): StationError {
  const line = firstLine(program);
  const interpreter = line.startsWith('#!') ? `its interpreter (${clip(line, 100)})` : 'its loader';
  const elsewhere = "use an interpreter in the system's folders, or a static binary";
  if (line.startsWith('\uFEFF#!')) return invalid('a byte order mark precedes its #! line', 'save it without one');
  if (errno === ENOEXEC)
    return invalid('it is neither a program for this machine nor a script', 'start a script with a #! line');
  if (errno === ENOENT) return invalid(`${interpreter} is missing`, elsewhere);
  if (errno === EACCES)
    return invalid(`it or ${interpreter} may not be run`, `${elsewhere}, and keep the home off noexec mounts`);
  return invalid(`execve gave ${getSystemErrorName(-errno)}`, 'check that it runs outside the station');
}
