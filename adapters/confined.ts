// What the runtimes and services that start sandboxed processes share.
import type { Confined } from '../station/ports/sandbox.js';

export function killAndWait(process: Confined): Confined['ended'] {
  process.kill();
  return process.ended;
}

/** Starts collecting standard error. The result returns the last `chars` characters so far. */
export function stderrTail(process: Confined, chars: number): () => string {
  let tail = '';
  process.stderr.setEncoding('utf8').on('data', (text: string) => (tail = (tail + text).slice(-chars)));
  return () => tail;
}
