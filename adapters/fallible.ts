// Calls that may throw, turned into plain values.
import { problemOf, type Problem } from '../schemas/errors.js';

export type Outcome<Value = unknown> = { value: Value } | { problem: Problem };

/** An error loses its class when it is sent to another thread, so it is turned into a Problem first. */
export async function outcomeOf<Value>(work: () => Promise<Value>): Promise<Outcome<Value>> {
  try {
    return { value: await work() };
  } catch (error) {
    return { problem: problemOf(error) };
  }
}

/** The result of `work`, or undefined if it throws. */
export function orUndefined<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Undefined if the text is not JSON. The parser's own error would quote the text, which may hold a secret. */
export const parseJson = (text: string): unknown => orUndefined(() => JSON.parse(text));
