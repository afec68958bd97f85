// Files that are written in quick succession get the same time from the kernel, and `make` then takes neither for the newer.
const STEP_MS = 0.01;

let last = 0;

/** A modification time, in seconds, that is later than that of each file written so far. */
export function newestTime(): number {
  // `Date.now()` is rounded down, and the clock may have been set back since the last file.
  last = Math.max(Date.now() + 1, Math.min(last, Date.now() + 1000) + STEP_MS);
  return last / 1000;
}
