import { LIMITS } from '../../../../schemas/limits.js';

/** As many of the first diffs as one answer holds. */
export function firstDiffs<Diff extends { patch: string | null }>(diffs: Iterable<Diff>): Diff[] {
  const shown: Diff[] = [];
  let chars = 0;
  for (const diff of diffs) {
    shown.push(diff);
    chars += diff.patch?.length ?? 0;
    if (shown.length === LIMITS.ui_rows || chars >= LIMITS.ui_diff_chars) break;
  }
  return shown;
}
