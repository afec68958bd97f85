import fc from 'fast-check';

/** Bytes that end or continue a number, a block or a line are likelier than the rest. */
const byte = fc.oneof(fc.nat(255), fc.nat(5), fc.constantFrom(0x0a, 0x0b, 0x20, 0x40, 0x7f, 0x80, 0xff));
const place = fc.noBias(fc.nat(2 ** 20));

/** One byte changed, a few replaced, or a piece repeated somewhere else. */
const edit = fc.oneof(
  {
    weight: 4,
    arbitrary: fc.tuple(place, byte).map(([at, value]) => ({ at, cut: 1, put: [value] })),
  },
  fc.record({ at: place, cut: fc.nat(8), put: fc.array(byte, { maxLength: 6 }) }),
  fc.record({ at: place, cut: fc.constant(0), from: place, length: fc.nat(60) }),
);

export const edits = fc.array(edit, { minLength: 1, maxLength: 3 });

export function mutated(original, changes) {
  return changes.reduce((bytes, { at, cut, put, from, length }) => {
    const start = at % (bytes.length + 1);
    const piece = put ? Buffer.from(put) : bytes.subarray(from % (bytes.length + 1)).subarray(0, length);
    return Buffer.concat([bytes.subarray(0, start), piece, bytes.subarray(start + cut)]);
  }, Buffer.from(original));
}
