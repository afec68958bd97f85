/**
 * Errors are typed by what happens next. `no`: the answer stands until someone changes something.
 * `wait`: there is no answer yet, so try again. `usage`: the command was typed wrong.
 */
export type Next = 'no' | 'wait' | 'usage';

/** What a code means, and the hint that its errors carry unless they have a better one. */
export type ErrorEntry = readonly [next: Next, meaning: string, hint: string];

export type Entries = Record<string, ErrorEntry>;
