// Reads a Wasm binary from front to back and writes an edited copy: whatever is read and not dropped is kept.
import { StationError } from '../../../schemas/errors.js';

/** i32, i64, f32, f64, v128, funcref and externref. */
const VALUE_TYPES = new Set([0x7f, 0x7e, 0x7d, 0x7c, 0x7b, 0x70, 0x6f]);
const SIZE_BYTES = 5;

export function malformed(what: string): StationError {
  return new StationError('artifact_invalid', `the Wasm code is malformed: ${what}`);
}

export function unsupported(what: string): StationError {
  return new StationError('artifact_invalid', `the Wasm code uses ${what}, which cannot be metered`, {
    hint: 'build it without threads, exceptions, garbage collection, relaxed SIMD and 64-bit memory',
  });
}

export function tooLarge(why: string): StationError {
  return new StationError('artifact_invalid', `the Wasm code is too large once it is metered: ${why}`);
}

/** LEB128 for a number below 2^32, in a form that reads the same signed and unsigned. */
export function leb(value: number): number[] {
  return value < 0x40 ? [value] : [(value & 0x7f) | 0x80, ...leb(value >>> 7)];
}

export class Stream {
  at = 0;
  /** Input before this has been copied or dropped. */
  #done = 0;
  #output = new Uint8Array();
  #length = 0;

  constructor(readonly input: Uint8Array) {}

  byte(): number {
    const byte = this.input[this.at++];
    if (byte === undefined) throw malformed('it ends early');
    return byte;
  }

  u32(): number {
    let value = 0;
    for (let scale = 1; scale <= 2 ** 28; scale *= 0x80) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80 && value < 2 ** 32) return value;
    }
    throw malformed('an integer is too long');
  }

  skipInteger(): void {
    while (this.byte() >= 0x80);
  }

  skip(count: number): void {
    this.at += count;
    if (this.at > this.input.length) throw malformed('it ends early');
  }

  bytes(count: number): Uint8Array {
    this.skip(count);
    return this.input.subarray(this.at - count, this.at);
  }

  name(): string {
    return Buffer.from(this.bytes(this.u32())).toString();
  }

  valueType(): void {
    const type = this.byte();
    if (!VALUE_TYPES.has(type)) throw unsupported(`the type 0x${type.toString(16)}`);
  }

  /** Reads a vector. */
  each(item: () => void): void {
    for (let left = this.u32(); left > 0; left--) item();
  }

  /** Reads an index and gives it, and writes where it has moved to. */
  move(to: (index: number) => number): number {
    const start = this.at;
    const index = this.u32();
    const moved = to(index);
    if (moved !== index) this.replace(start, leb(moved));
    return index;
  }

  /** Writes `bytes` in front of the input at `position`, which must not have been copied yet. */
  insert(position: number, bytes: readonly number[]): void {
    this.#copyTo(position, bytes.length);
    for (const byte of bytes) this.#output[this.#length++] = byte;
  }

  /** Writes `bytes` instead of what was read since `position`. */
  replace(position: number, bytes: readonly number[]): void {
    this.insert(position, bytes);
    this.#done = this.at;
  }

  /** Reads a size and lets `edit` read exactly that much, then writes the size of what came out. */
  sized(edit: () => void): void {
    const start = this.at;
    const end = this.u32() + this.at;
    this.replace(start, [0, 0, 0, 0, 0]);
    const contents = this.#length;
    edit();
    if (this.at !== end) throw malformed('a size does not match its contents');
    this.#copyTo(end, 0);
    let size = this.#length - contents;
    for (let index = contents - SIZE_BYTES; index < contents; index++, size >>>= 7)
      this.#output[index] = (size & 0x7f) | (index < contents - 1 ? 0x80 : 0);
  }

  finish(): Uint8Array {
    this.#copyTo(this.at, 0);
    return this.#output.subarray(0, this.#length);
  }

  #copyTo(position: number, spare: number): void {
    const needed = this.#length + position - this.#done + spare;
    if (needed > this.#output.length) {
      const larger = new Uint8Array(Math.max(needed, this.input.length) * 2);
      larger.set(this.#output);
      this.#output = larger;
    }
    // Most runs are a few bytes long, for which a loop is several times faster than making a view.
    while (this.#done < position) this.#output[this.#length++] = this.input[this.#done++] ?? 0;
  }
}
