// Linux takes pages back in far less time than it takes to check that they hold only zeros. They read as zeros afterwards.
import { createRequire } from 'node:module';
import type Koffi from 'koffi';
import { orUndefined } from '../../fallible.js';

const MADV_DONTNEED = 4;

/** Sets whole pages of a Wasm memory to zero. If it gives false, they may hold anything. */
export type Discard = (pages: Buffer) => boolean;

type Madvise = (pages: Buffer, bytes: number, advice: number) => number;

function loadMadvise(): Madvise {
  const koffi = createRequire(import.meta.url)('koffi') as typeof Koffi;
  return koffi.load(null).func('int madvise(void *, size_t, int)');
}

/** `unstoppably` must keep the thread from being terminated while koffi works. */
export function pageDiscarder(unstoppably: <Result>(work: () => Result) => Result): Discard {
  const madvise = process.platform === 'linux' ? unstoppably(() => orUndefined(loadMadvise)) : undefined;
  return (pages) => {
    if (!madvise) return false;
    // QEMU's user mode has reported success and done nothing, which this byte would show.
    pages[0] = 1;
    return unstoppably(() => madvise(pages, pages.length, MADV_DONTNEED)) === 0 && pages[0] === 0;
  };
}
