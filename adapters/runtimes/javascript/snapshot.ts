// A copy of a Wasm memory that is mostly zeros, to which the memory can be put back.
import { PAGE_BYTES } from '../meter/meter.js';
import type { Discard } from './discard.js';

const ZEROS = Buffer.alloc(PAGE_BYTES);

function pagesOf(bytes: Buffer): Buffer[] {
  return Array.from({ length: bytes.length / PAGE_BYTES }, (_, page) =>
    bytes.subarray(page * PAGE_BYTES, (page + 1) * PAGE_BYTES),
  );
}

/** It is of no use once the memory has grown. */
export class Snapshot {
  /** The pages that hold anything but zeros. */
  readonly used: { now: Buffer; initial: Buffer }[];
  /** The stretches around those. */
  readonly #unused: { whole: Buffer; pages: Buffer[] }[];

  constructor({ buffer }: WebAssembly.Memory) {
    const memory = Buffer.from(buffer);
    const used = pagesOf(memory).filter((page) => !page.equals(ZEROS));
    this.used = used.map((now) => ({ now, initial: Buffer.from(now) }));
    this.#unused = [0, ...used.map(({ byteOffset }) => byteOffset + PAGE_BYTES)]
      .map((start, index) => memory.subarray(start, used[index]?.byteOffset))
      .filter(({ length }) => length > 0)
      .map((whole) => ({ whole, pages: pagesOf(whole) }));
  }

  restore(discard: Discard): void {
    for (const { now, initial } of this.used) now.set(initial);
    for (const { whole, pages } of this.#unused) {
      if (discard(whole)) continue;
      // Comparing first keeps the pages that no call has touched out of the process's resident memory.
      for (const page of pages) if (!page.equals(ZEROS)) page.fill(0);
    }
  }
}
