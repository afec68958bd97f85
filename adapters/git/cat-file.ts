// Reads objects through one `git cat-file --batch`, which is started on demand and ends when it has been idle.
import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import type { Socket } from 'node:net';
import { LIMITS } from '../../schemas/limits.js';
import { Mutex } from '../../schemas/semaphore.js';

/** `failed` means that git stopped, as it does in a damaged repository. */
export type CatFileAnswer = Buffer | 'missing' | 'too_large' | 'failed';

interface Reader {
  child: ChildProcessWithoutNullStreams;
  chunks: AsyncIterator<Buffer>;
  /** What git has sent of later answers. */
  ahead: Buffer;
  idle: NodeJS.Timeout;
}

interface Request {
  name: string;
  maxBytes: number;
  answer(answer: CatFileAnswer): void;
}

export class CatFile {
  #reader: Reader | undefined;
  readonly #reading = new Mutex();
  readonly #waiting = new Set<Request>();

  constructor(private readonly start: (args: string[]) => ChildProcessWithoutNullStreams) {}

  /** `name` is an object id, or `COMMIT:PATH`. */
  async read(name: string, maxBytes: number): Promise<CatFileAnswer> {
    if (/[\r\n\0]/.test(name)) return 'missing';
    return new Promise((answer, fail) => {
      const request = { name, maxBytes, answer };
      this.#waiting.add(request);
      void this.#reading.run(() =>
        this.#answerWaiting().catch((error: unknown) => {
          this.#waiting.delete(request);
          fail(error);
        }),
      );
    });
  }

  /** Git gets all the names at once, so that the two processes need not wake each other for each object. */
  async #answerWaiting(): Promise<void> {
    const requests = [...this.#waiting];
    if (requests.length === 0) return;
    const reader = (this.#reader ??= this.#open());
    // Only a read that is under way keeps this process alive.
    const output = (reader.child.stdout as Socket).ref();
    reader.child.stdin.write(requests.map(({ name }) => `${name}\n`).join(''));
    for (const request of requests) {
      const answer = await nextAnswer(reader, request.maxBytes).catch(() => 'failed' as const);
      this.#waiting.delete(request);
      request.answer(answer);
      // Ending git is quicker than reading past a large object. The other requests still have their own turns.
      if (answer === 'too_large' || answer === 'failed') return this.#end();
    }
    output.unref();
    reader.idle.refresh();
  }

  /** The next read starts another git, which sees the repository as it is then. */
  close(): Promise<void> {
    return this.#reading.run(() => this.#end());
  }

  #open(): Reader {
    const child = this.start(['cat-file', '--batch']);
    child.on('error', () => {}).unref();
    for (const pipe of [child.stdin, child.stderr.resume()]) (pipe as Socket).on('error', () => {}).unref();
    const idle = setTimeout(() => this.#reading.idle && this.#end(), LIMITS.git_reader_idle_ms).unref();
    return { child, chunks: child.stdout[Symbol.asyncIterator](), ahead: Buffer.alloc(0), idle };
  }

  #end(): void {
    clearTimeout(this.#reader?.idle);
    this.#reader?.child.kill('SIGKILL');
    this.#reader?.child.stdout.destroy();
    this.#reader = undefined;
  }
}

async function nextAnswer(reader: Reader, maxBytes: number): Promise<CatFileAnswer> {
  const next = async (): Promise<Buffer> => {
    const chunk = await reader.chunks.next();
    if (chunk.done) throw new Error('git cat-file stopped');
    return chunk.value;
  };
  while (!reader.ahead.includes('\n')) reader.ahead = Buffer.concat([reader.ahead, await next()]);
  const headerEnd = reader.ahead.indexOf('\n');
  const size = Number(/^[0-9a-f]+ \w+ (\d+)$/.exec(reader.ahead.toString('latin1', 0, headerEnd))?.[1]);
  reader.ahead = reader.ahead.subarray(headerEnd + 1);
  if (Number.isNaN(size)) return 'missing';
  if (size > maxBytes) return 'too_large';
  // A line break follows the contents.
  const bytes = Buffer.alloc(size + 1);
  for (let filled = 0; filled < bytes.length;) {
    if (reader.ahead.length === 0) reader.ahead = await next();
    const copied = reader.ahead.copy(bytes, filled);
    reader.ahead = reader.ahead.subarray(copied);
    filled += copied;
  }
  return bytes.subarray(0, size);
}
