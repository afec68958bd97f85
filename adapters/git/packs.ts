// Reads objects from a mirror's packs. isomorphic-git takes about 0.3 ms for each, mostly looking for loose files that
// a mirror never has; this takes a twentieth of that. The caller must check each object's hash.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { LIMITS } from '../../schemas/limits.js';

const [OFFSET_DELTA, REFERENCE_DELTA] = [6, 7];
const OID_BYTES = 20;
/** A version 2 index: a header, 256 running counts, then all ids, all checksums and all offsets. */
const [COUNTS_AT, OIDS_AT] = [8, 8 + 256 * 4];

interface Pack {
  index: Buffer;
  bytes(): Buffer;
  /** The objects kept as bases for deltas, by offset. */
  bases: Map<number, Buffer>;
}

function offsetIn({ index }: Pack, oid: Buffer): number | undefined {
  const upTo = (first: number): number => (first < 0 ? 0 : index.readUInt32BE(COUNTS_AT + first * 4));
  for (let [low, high] = [upTo(oid.readUInt8() - 1), upTo(oid.readUInt8())]; low < high;) {
    const middle = (low + high) >>> 1;
    const order = oid.compare(index, OIDS_AT + middle * OID_BYTES, OIDS_AT + (middle + 1) * OID_BYTES);
    if (order === 0) return index.readUInt32BE(OIDS_AT + upTo(255) * (OID_BYTES + 4) + middle * 4);
    if (order < 0) high = middle;
    else low = middle + 1;
  }
  return undefined;
}

class Cursor {
  constructor(
    readonly bytes: Buffer,
    public at: number,
  ) {}

  next(): number {
    return this.bytes.readUInt8(this.at++);
  }

  /** Seven bits a byte, lowest first, after `bits` that are already in `value`. */
  size(more = true, value = 0, bits = 0): number {
    for (let byte = more ? 0x80 : 0; byte & 0x80; bits += 7) value += ((byte = this.next()) & 0x7f) * 2 ** bits;
    return value;
  }

  /** How far back the base of a delta lies. */
  distance(): number {
    let value = -1;
    for (let byte = 0x80; byte & 0x80;) value = (value + 1) * 128 + ((byte = this.next()) & 0x7f);
    return value;
  }

  /** Reads up to `count` bytes, lowest first. A byte whose bit is clear in `present` is omitted, and counts as 0. */
  sparse(present: number, count: number): number {
    let value = 0;
    for (let index = 0; index < count; index++) if (present & (1 << index)) value += this.next() * 256 ** index;
    return value;
  }
}

function applyDelta(base: Buffer, delta: Buffer): Buffer {
  const cursor = new Cursor(delta, 0);
  cursor.size();
  const result = Buffer.alloc(Math.min(cursor.size(), LIMITS.git_response_bytes));
  for (let filled = 0; cursor.at < delta.length;) {
    const order = cursor.next();
    const start = order & 0x80 ? cursor.sparse(order, 4) : cursor.at;
    const length = order & 0x80 ? cursor.sparse(order >> 4, 3) || 0x10000 : order;
    filled += (order & 0x80 ? base : delta).copy(result, filled, start, start + length);
    if (!(order & 0x80)) cursor.at += length;
  }
  return result;
}

/** A snapshot of a folder's packs. Its cache never evicts, so replace it to see new packs or to free memory. */
export class Packs {
  cachedBytes = 0;
  readonly #packs: Pack[];

  constructor(folder: string) {
    const indexes = readdirSync(folder).filter((name) => name.endsWith('.idx'));
    this.#packs = indexes.map((name) => {
      const stem = join(folder, name.slice(0, -'.idx'.length));
      let bytes: Buffer | undefined;
      const index = readFileSync(`${stem}.idx`);
      return { index, bytes: () => (bytes ??= readFileSync(`${stem}.pack`)), bases: new Map() };
    });
  }

  /** Throws if the object is missing, or if it or a delta base is damaged. */
  read(oid: string): Buffer {
    const deltas: { pack: Pack; offset: number; delta: Buffer }[] = [];
    let { pack, offset } = this.#find(Buffer.from(oid, 'hex'));
    let content: Buffer | undefined;
    while (!(content = pack.bases.get(offset))) {
      const cursor = new Cursor(pack.bytes(), offset);
      const first = cursor.next();
      const [type, size] = [(first >> 4) & 7, cursor.size(first >= 0x80, first & 0xf, 4)];
      let base: { pack: Pack; offset: number } | undefined;
      if (type === OFFSET_DELTA) base = { pack, offset: offset - cursor.distance() };
      if (type === REFERENCE_DELTA) base = this.#find(cursor.bytes.subarray(cursor.at, (cursor.at += OID_BYTES)));
      const data = inflateSync(cursor.bytes.subarray(cursor.at), {
        maxOutputLength: size + 1,
        chunkSize: Math.max(size + 1, 64),
      });
      if (!base) {
        content = deltas.length > 0 ? this.#keep(pack, offset, data) : data;
        break;
      }
      if (deltas.push({ pack, offset, delta: data }) > LIMITS.git_delta_depth)
        throw new Error('the delta chain is too long, or is a cycle');
      ({ pack, offset } = base);
    }
    for (const step of deltas.reverse()) content = this.#keep(step.pack, step.offset, applyDelta(content, step.delta));
    return content;
  }

  #find(oid: Buffer): { pack: Pack; offset: number } {
    for (const pack of this.#packs) {
      const offset = offsetIn(pack, oid);
      if (offset !== undefined) return { pack, offset };
    }
    throw new Error('no pack holds the object');
  }

  #keep(pack: Pack, offset: number, content: Buffer): Buffer {
    this.cachedBytes += content.length;
    pack.bases.set(offset, content);
    return content;
  }
}
