// V8 has no fuel, and no cap on the memory of several instances together. One pass over a core module makes it
// count both itself, in two imported globals. The limits are not in the code, so one compilation serves any grant.
import { messageOf } from '../../../schemas/errors.js';
import { meterBody, moveGlobal } from './body.js';
import { METER_IMPORT, PAGE_BYTES, TABLE_ENTRY_BYTES } from './meter.js';
import { OP, readOpcode, skipImmediates, TYPE } from './opcodes.js';
import { leb, malformed, Stream, unsupported } from './stream.js';

export interface MeteredModule {
  module: WebAssembly.Module;
  /** What the module's own memories and tables take when an instance starts. */
  initialBytes: number;
}

const HEADER_BYTES = 8;
const SECTION = {
  custom: 0,
  type: 1,
  import: 2,
  function: 3,
  table: 4,
  memory: 5,
  global: 6,
  export: 7,
  start: 8,
  element: 9,
  code: 10,
  data: 11,
  data_count: 12,
} as const;
const KIND = { function: 0, table: 1, memory: 2, global: 3 } as const;

const encodeName = (name: string): number[] => [name.length, ...Buffer.from(name)];
const COUNTER_IMPORTS = ['fuel', 'memory'].flatMap((name) => [
  ...encodeName(METER_IMPORT),
  ...encodeName(name),
  KIND.global,
  TYPE.i64,
  1, // mutable
]);

class Rewriter {
  initialBytes = 0;
  /** The number of parameters, by type and by function. */
  readonly #typeParameters: number[] = [];
  readonly #functionParameters: number[] = [];
  /** The index of the first counter, which is the number of globals that the module imports. */
  #counters = 0;
  #imported = false;

  constructor(private readonly stream: Stream) {}

  module(): void {
    const { stream } = this;
    stream.skip(HEADER_BYTES);
    while (stream.at < stream.input.length) {
      const start = stream.at;
      const id = stream.byte();
      if (id === SECTION.custom) {
        // Names and hints would point at code that has moved.
        stream.skip(stream.u32());
        stream.replace(start, []);
        continue;
      }
      if (id > SECTION.import && !this.#imported)
        stream.insert(start, [SECTION.import, ...leb(COUNTER_IMPORTS.length + 1), 2, ...COUNTER_IMPORTS]);
      this.#imported ||= id >= SECTION.import;
      stream.sized((end) => this.#section(id, end));
    }
  }

  #section(id: number, end: number): unknown {
    const { stream } = this;
    switch (id) {
      case SECTION.type:
        return stream.each(() => this.#type());
      case SECTION.import:
        return this.#imports();
      case SECTION.function:
        return stream.each(() => this.#functionParameters.push(this.#typeParameters[stream.u32()] ?? 0));
      case SECTION.table:
        return stream.each(() => (this.initialBytes += this.#table() * TABLE_ENTRY_BYTES));
      case SECTION.memory:
        return stream.each(() => (this.initialBytes += this.#minimum() * PAGE_BYTES));
      case SECTION.global:
        return stream.each(() => {
          this.#globalType();
          this.#constant();
        });
      case SECTION.export:
        return stream.each(() => this.#export());
      case SECTION.element:
        return stream.each(() => this.#element());
      case SECTION.code:
        return stream.each((index) =>
          stream.sized(() => meterBody(stream, this.#functionParameters[index] ?? 0, this.#counters)),
        );
      case SECTION.data:
        return stream.each(() => this.#data());
      case SECTION.start:
      case SECTION.data_count:
        return stream.skip(end - stream.at);
      default:
        throw unsupported(`a section of kind ${id}`);
    }
  }

  #type(): void {
    const { stream } = this;
    if (stream.byte() !== TYPE.function) throw unsupported('a garbage-collected type');
    this.#typeParameters.push(stream.each(() => stream.valueType()));
    stream.each(() => stream.valueType());
  }

  #imports(): void {
    const { stream } = this;
    const start = stream.at;
    const count = stream.u32();
    stream.replace(start, leb(count + 2));
    for (let index = 0; index < count; index++) {
      if (stream.name() === METER_IMPORT) throw malformed(`it imports ${METER_IMPORT}, which is the host's`);
      stream.name();
      const kind = stream.byte();
      if (kind === KIND.function) stream.u32();
      else if (kind === KIND.table) this.#table();
      else if (kind === KIND.memory) this.#minimum();
      else if (kind === KIND.global) this.#globalType();
      else throw unsupported(`an import of kind ${kind}`);
      if (kind === KIND.global) this.#counters++;
    }
    stream.insert(stream.at, COUNTER_IMPORTS);
  }

  #table(): number {
    this.stream.valueType();
    return this.#minimum();
  }

  #minimum(): number {
    const flags = this.stream.byte();
    if (flags > 1) throw unsupported('a shared or 64-bit memory or table');
    const minimum = this.stream.u32();
    if (flags === 1) this.stream.u32();
    return minimum;
  }

  #globalType(): void {
    this.stream.valueType();
    this.stream.byte();
  }

  #export(): void {
    this.stream.name();
    if (this.stream.byte() === KIND.global) moveGlobal(this.stream, this.#counters);
    else this.stream.u32();
  }

  /** The flags' bits mean: passive; names a table (or, if passive, is only declared); holds expressions. */
  #element(): void {
    const { stream } = this;
    const flags = stream.u32();
    if ((flags & 3) === 2) stream.u32();
    if (!(flags & 1)) this.#constant();
    if (flags & 3) {
      if (flags & 4) stream.valueType();
      else stream.byte();
    }
    stream.each(() => (flags & 4 ? this.#constant() : stream.u32()));
  }

  /** The flags mean: 0 active, 1 passive, 2 active in a named memory. */
  #data(): void {
    const { stream } = this;
    const flags = stream.u32();
    if (flags === 2) stream.u32();
    if (flags !== 1) this.#constant();
    stream.skip(stream.u32());
  }

  #constant(): void {
    for (let op = readOpcode(this.stream); op !== OP.end; op = readOpcode(this.stream)) {
      if (op === OP.global_get) moveGlobal(this.stream, this.#counters);
      else skipImmediates(this.stream, op);
    }
  }
}

export function meterModule(bytes: Uint8Array): { bytes: Uint8Array<ArrayBuffer>; initialBytes: number } {
  const stream = new Stream(bytes);
  const rewriter = new Rewriter(stream);
  rewriter.module();
  return { bytes: stream.finish(), initialBytes: rewriter.initialBytes };
}

export function compileMetered(given: Uint8Array): MeteredModule {
  const { bytes, initialBytes } = meterModule(given);
  try {
    return { module: new WebAssembly.Module(bytes), initialBytes };
  } catch (error) {
    throw error instanceof WebAssembly.CompileError ? malformed(messageOf(error)) : error;
  }
}
