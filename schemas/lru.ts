/** Options for an LRU cache of at most `count` entries that takes memory only as it fills. With `max`, it would take it all at once. */
export const growingTo = (count: number): { maxSize: number; sizeCalculation: () => number } => ({
  maxSize: count,
  sizeCalculation: () => 1,
});
