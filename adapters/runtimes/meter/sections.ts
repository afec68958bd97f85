// Takes a core module apart into its sections, so that they can be edited in any order, and puts it together again.
import { leb, malformed, Stream, unsupported } from './stream.js';

const HEADER_BYTES = 8;
const CUSTOM = 0;

/** In the order in which a module has them. */
export const SECTION = {
  type: 1,
  import: 2,
  function: 3,
  table: 4,
  memory: 5,
  global: 6,
  export: 7,
  start: 8,
  element: 9,
  data_count: 12,
  code: 10,
  data: 11,
} as const;

const IDS: number[] = Object.values(SECTION);

interface Section {
  /** Each section starts with a number. For most, that is how many entries follow. */
  number: number;
  entries: Uint8Array[];
}

export class Sections {
  readonly #header: Uint8Array;
  readonly #sections = new Map<number, Section>();

  constructor(bytes: Uint8Array) {
    const stream = new Stream(bytes);
    this.#header = stream.bytes(HEADER_BYTES);
    while (stream.at < bytes.length) {
      const id = stream.byte();
      const contents = new Stream(stream.bytes(stream.u32()));
      // Names and hints would point at code that has moved.
      if (id === CUSTOM) continue;
      if (!IDS.includes(id)) throw unsupported(`a section of kind ${id}`);
      this.#sections.set(id, { number: contents.u32(), entries: [contents.input.subarray(contents.at)] });
    }
  }

  /** Lets `edit` read each entry of a section, and keeps what it changes. Call it before `append`. */
  edit(id: number, edit: (stream: Stream, index: number) => void): void {
    const section = this.#sections.get(id);
    if (!section?.entries[0]) return;
    const stream = new Stream(section.entries[0]);
    for (let index = 0; index < section.number; index++) edit(stream, index);
    if (stream.at < stream.input.length) throw malformed('a size does not match its contents');
    section.entries = [stream.finish()];
  }

  /** Adds an entry for each item. They are encoded one at a time, since an array of bytes takes eight times their room. */
  append<Item>(id: number, items: Item[], encode: (item: Item) => number[]): void {
    const { number, entries } = this.#sections.get(id) ?? { number: 0, entries: [] };
    const added = new Stream(new Uint8Array());
    for (const item of items) added.insert(0, encode(item));
    this.#sections.set(id, { number: number + items.length, entries: [...entries, added.finish()] });
  }

  moveStart(move: (index: number) => number): void {
    const section = this.#sections.get(SECTION.start);
    if (section) section.number = move(section.number);
  }

  join(): Uint8Array<ArrayBuffer> {
    const parts = IDS.flatMap((id) => {
      const section = this.#sections.get(id);
      if (!section) return [];
      const number = leb(section.number);
      const size = section.entries.reduce((sum, { length }) => sum + length, number.length);
      return [Uint8Array.of(id, ...leb(size), ...number), ...section.entries];
    });
    return Buffer.concat([this.#header, ...parts]);
  }
}
