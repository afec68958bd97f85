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
