// Git's framing: each packet starts with its own length, in four hex digits.

export const FLUSH = Buffer.from('0000');

export function packet(text: string): Buffer {
  return Buffer.from(`${(Buffer.byteLength(text) + 4).toString(16).padStart(4, '0')}${text}`);
}

function lengthAt(data: Buffer, at: number): number {
  const length = Number.parseInt(data.toString('latin1', at, at + 4), 16);
  if (!(at + length <= data.length)) throw new Error("the answer is cut short, or is not in git's protocol");
  return length;
}

export function afterFlush(data: Buffer): Buffer {
  let at = 0;
  for (let length = lengthAt(data, at); length > 0; length = lengthAt(data, at)) at += length;
  return data.subarray(at + FLUSH.length);
}

export function payloads(data: Buffer): Buffer[] {
  const found: Buffer[] = [];
  for (let at = 0; at < data.length;) {
    const length = lengthAt(data, at);
    if (length > 4) found.push(data.subarray(at + 4, at + length));
    at += Math.max(length, 4);
  }
  return found;
}
