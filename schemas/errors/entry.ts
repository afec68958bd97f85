/**
 * What to do after an error. `no`: it will repeat until someone changes something. `wait`: it may be temporary, so try
 * again. `usage`: the command line was wrong.
 */
export type Next = 'no' | 'wait' | 'usage';

/** A code's class, its meaning, and the default hint for its errors. */
export type ErrorEntry = readonly [next: Next, meaning: string, hint: string];

export type Entries = Record<string, ErrorEntry>;
