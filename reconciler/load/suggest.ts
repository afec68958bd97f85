/** Edits that turn one word into the other; swapping two neighbours is one edit. */
function distance(a: string, b: string): number {
  let older: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? older[j - 2] : undefined;
      const edited = Math.min(...[above[j], row[j - 1], above[j - 1], swapped].map((cost) => cost ?? Infinity)) + 1;
      row.push(Math.min(edited, (a[i - 1] === b[j - 1] ? above[j - 1] : undefined) ?? Infinity));
    }
    [older, above] = [above, row];
  }
  return above[b.length] ?? 0;
}

function folded(word: string): string {
  return word.toLowerCase().replace(/[\s_-]/g, '');
}

/** The candidate that `typed` is most likely a typo for, if any is close. */
export function suggest(typed: string, candidates: Iterable<string>): string | undefined {
  const word = folded(typed);
  let best: string | undefined;
  let least = Math.min(4, Math.floor(word.length / 3) + 1);
  for (const candidate of candidates) {
    const other = folded(candidate);
    const edits = Math.abs(other.length - word.length) < least ? distance(word, other) : least;
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}
