// The instructions that can be metered, and how to step over each. Anything else is refused.
import { unsupported, type Stream } from './stream.js';

export const OP = {
  unreachable: 0x00,
  block: 0x02,
  loop: 0x03,
  if: 0x04,
  else: 0x05,
  end: 0x0b,
  br: 0x0c,
  br_if: 0x0d,
  br_table: 0x0e,
  return: 0x0f,
  call: 0x10,
  call_indirect: 0x11,
  return_call: 0x12,
  return_call_indirect: 0x13,
  local_get: 0x20,
  local_set: 0x21,
  local_tee: 0x22,
  global_get: 0x23,
  global_set: 0x24,
  memory_grow: 0x40,
  i64_const: 0x42,
  i64_lt_s: 0x53,
  i64_sub: 0x7d,
  i64_mul: 0x7e,
  i64_shr_u: 0x88,
  i64_extend_i32_u: 0xad,
  ref_func: 0xd2,
  // Behind the prefix 0xfc.
  memory_init: 0xfc08,
  memory_copy: 0xfc0a,
  memory_fill: 0xfc0b,
  table_init: 0xfc0c,
  table_copy: 0xfc0e,
  table_grow: 0xfc0f,
  table_fill: 0xfc11,
} as const;

export const TYPE = { i32: 0x7f, i64: 0x7e, none: 0x40, function: 0x60 } as const;

/** What an import or export is. */
export const KIND = { function: 0, table: 1, memory: 2, global: 3 } as const;

type Immediates = (stream: Stream) => void;

function sequence(...parts: Immediates[]): Immediates {
  return (stream) => parts.forEach((part) => part(stream));
}

const none: Immediates = () => {};
const integer: Immediates = (stream) => stream.skipInteger();
const twoIntegers = sequence(integer, integer);
const bytes =
  (count: number): Immediates =>
  (stream) =>
    stream.skip(count);
const address: Immediates = (stream) => {
  const namesMemory = stream.u32() & 0x40;
  if (namesMemory) stream.skipInteger();
  stream.skipInteger();
};
/** No result, one value type, or the index of a function type. */
const blockType: Immediates = (stream) => {
  const first = stream.input[stream.at] ?? 0;
  if (first > TYPE.none && first < 0x80) stream.valueType();
  else stream.skipInteger();
};

/** Those that name a function, its type, a local or a global are missing: the rewriter moves these indexes itself. */
const RANGES: [first: number, last: number, Immediates][] = [
  [0x00, 0x01, none], // unreachable, nop
  [0x02, 0x04, blockType],
  [0x05, 0x05, none], // else
  [0x0b, 0x0b, none], // end
  [0x0c, 0x0d, integer], // br, br_if
  [0x0e, 0x0e, sequence((stream) => stream.each(() => integer(stream)), integer)], // br_table
  [0x0f, 0x0f, none], // return
  [0x1a, 0x1b, none], // drop, select
  [0x1c, 0x1c, (stream) => stream.each(() => stream.valueType())], // select with types
  [0x25, 0x26, integer], // table.get, table.set
  [0x28, 0x3e, address], // loads and stores
  [0x3f, 0x42, integer], // memory.size, memory.grow, integer constants
  [0x43, 0x43, bytes(4)], // f32.const
  [0x44, 0x44, bytes(8)], // f64.const
  [0x45, 0xc4, none], // arithmetic
  [0xd0, 0xd0, (stream) => stream.valueType()], // ref.null
  [0xd1, 0xd1, none], // ref.is_null
  [0xfc00, 0xfc07, none], // saturating conversions
  [0xfc08, 0xfc08, twoIntegers], // memory.init
  [0xfc09, 0xfc09, integer], // data.drop
  [0xfc0a, 0xfc0a, twoIntegers], // memory.copy
  [0xfc0b, 0xfc0b, integer], // memory.fill
  [0xfc0c, 0xfc0c, twoIntegers], // table.init
  [0xfc0d, 0xfc0d, integer], // elem.drop
  [0xfc0e, 0xfc0e, twoIntegers], // table.copy
  [0xfc0f, 0xfc11, integer], // table.grow, table.size, table.fill
  [0xfd00, 0xfd0b, address], // vector loads and stores
  [0xfd0c, 0xfd0d, bytes(16)], // v128.const, shuffle
  [0xfd0e, 0xfd14, none], // swizzle, splats
  [0xfd15, 0xfd22, bytes(1)], // lanes
  [0xfd23, 0xfd53, none], // vector comparisons and logic
  [0xfd54, 0xfd5b, sequence(address, bytes(1))], // lane loads and stores
  [0xfd5c, 0xfd5d, address], // loads that fill with zeros
  [0xfd5e, 0xfdff, none], // vector arithmetic
];

const IMMEDIATES = new Map<number, Immediates>();
for (const [first, last, immediates] of RANGES) for (let op = first; op <= last; op++) IMMEDIATES.set(op, immediates);

/** A prefixed instruction is returned with its prefix as the high byte. */
export function readOpcode(stream: Stream): number {
  const first = stream.byte();
  if (first !== 0xfc && first !== 0xfd) return first;
  const second = stream.u32();
  if (second > 0xff) throw unsupported(`the instruction 0x${first.toString(16)} ${second}`);
  return (first << 8) | second;
}

export function skipImmediates(stream: Stream, op: number): void {
  const immediates = IMMEDIATES.get(op);
  if (!immediates) throw unsupported(`the instruction 0x${op.toString(16).padStart(2, '0')}`);
  immediates(stream);
}
