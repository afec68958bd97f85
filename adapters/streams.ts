// Size limits on streams that come from outside.

type Chunks = AsyncIterable<Uint8Array>;

/** Reads a whole stream, but throws `tooLarge` as soon as it passes `maxBytes`. */
export async function readAtMost(body: Chunks | null, maxBytes: number, tooLarge: Error): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    if ((size += chunk.length) > maxBytes) throw tooLarge;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Passes a stream through, and fails it with `tooLarge` as soon as it passes `maxBytes`. */
export function byteLimit(maxBytes: number, tooLarge: Error): TransformStream<Uint8Array, Uint8Array> {
  let size = 0;
  return new TransformStream({
    transform(chunk, stream) {
      if ((size += chunk.length) > maxBytes) throw tooLarge;
      stream.enqueue(chunk);
    },
  });
}

/** The non-blank lines of a stream. `onTooLong` is called as soon as a line passes `maxBytes`, and that line is skipped. */
export async function* linesOf(
  stream: AsyncIterable<Buffer>,
  maxBytes: number,
  onTooLong: () => void,
): AsyncIterable<string> {
  let pieces: Buffer[] = [];
  let size = 0;
  const take = (piece: Buffer): void => {
    if (size > maxBytes) return;
    pieces.push(piece);
    if ((size += piece.length) <= maxBytes) return;
    pieces = [];
    onTooLong();
  };
  for await (let chunk of stream) {
    for (let end; (end = chunk.indexOf('\n')) >= 0; chunk = chunk.subarray(end + 1)) {
      take(chunk.subarray(0, end));
      const line = Buffer.concat(pieces).toString().trim();
      pieces = [];
      // Blank lines count towards the next line's size, or a process could print them for ever.
      if (line || size > maxBytes) size = 0;
      else take(chunk.subarray(end, end + 1));
      if (line) yield line;
    }
    take(chunk);
  }
  const last = Buffer.concat(pieces).toString().trim();
  if (last) yield last;
}
