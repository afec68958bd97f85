// Finds an artifact's runtime and commands.
import { readFileSync, statSync } from 'node:fs';
import { extname } from 'node:path';
import { onDisk } from '../../../adapters/git/directory.js';
import type { RuntimeName } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { LIMITS } from '../../../schemas/limits.js';
import { describeArtifact } from '../../../station/registry/describe.js';
import { withPorts } from '../../ports.js';

export interface Inspected {
  bytes: Uint8Array;
  runtime: RuntimeName;
  extension: string;
  commands: string[];
}

const JAVASCRIPT = /\.m?js$/i;

function runtimeOf(path: string, bytes: Buffer): Pick<Inspected, 'runtime' | 'extension'> {
  if (bytes.toString('latin1', 0, 4) === '\0asm') return { runtime: 'wasm-component', extension: '.wasm' };
  if (['#!', '\x7fELF'].some((magic) => bytes.toString('latin1', 0, 4).startsWith(magic)))
    return { runtime: 'native-process', extension: extname(path) };
  // An OCI address has no extension, and JavaScript is the only runtime left.
  if (JAVASCRIPT.test(path) || /^oci:/i.test(path)) return { runtime: 'javascript', extension: '.js' };
  const message = `${path} is no Wasm component, .js or .mjs module, Linux program or script that starts with #!`;
  throw new StationError('artifact_invalid', message, { hint: 'build the plugin into one such file, and add that' });
}

export function readLocal(path: string): Buffer {
  const stats = onDisk(() => statSync(path));
  if (!stats.isFile())
    throw new StationError('not_regular', `${path} is not a plain file`, { hint: 'give the built file' });
  if (stats.size > LIMITS.artifact_bytes)
    throw new StationError('artifact_too_large', `${path} is over ${LIMITS.artifact_bytes} bytes`);
  return onDisk(() => readFileSync(path));
}

/** Runs the artifact's `describe` in the sandbox, with no capabilities. */
export async function inspect(path: string, bytes: Buffer): Promise<Inspected> {
  const { runtime, extension } = runtimeOf(path, bytes);
  const { commands } = await withPorts(({ runtimes }) => describeArtifact(runtimes, { runtime, bytes })).catch(
    (error: unknown) => {
      if (runtime !== 'native-process' || !JAVASCRIPT.test(path) || !(error instanceof StationError)) throw error;
      const hint = 'its #! line makes it a native program; without that line it is a JavaScript plugin';
      throw StationError.from({ ...error.problem, hint });
    },
  );
  return { bytes, runtime, extension, commands: commands.map(({ name }) => name) };
}
