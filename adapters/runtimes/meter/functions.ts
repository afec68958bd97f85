// Metered functions take the fuel as a last parameter, and give what is left as a last result. That keeps it in a register,
// where a global would double the cost of a call. Imports and exports keep their types, so each gets a wrapper that moves
// the fuel to and from the shared counter. A wrapper has work left after its call, so a tail call of an import uses stack.
import { LIMITS } from '../../../schemas/limits.js';
import { KIND, OP, TYPE } from './opcodes.js';
import { SECTION, type Sections } from './sections.js';
import { leb, malformed, type Stream, tooLarge, unsupported } from './stream.js';

/** The flags of an element segment that only declares functions. */
const DECLARED = 3;

interface Signature {
  parameters: Uint8Array;
  results: Uint8Array;
}

const vector = (bytes: number[]): number[] => leb(bytes.length).concat(bytes);
const encodeType = (parameters: number[], results: number[]): number[] => [
  TYPE.function,
  ...vector(parameters),
  ...vector(results),
];

/** By count. A module can have many thousands of wrappers with a thousand parameters each. */
const gettingLocals: number[][] = [];
const getLocals = (count: number): number[] =>
  (gettingLocals[count] ??= Array.from({ length: count }, (_, local) => [OP.local_get, ...leb(local)]).flat());

function readValueTypes(stream: Stream): Uint8Array {
  const count = stream.u32();
  for (let read = 0; read < count; read++) stream.valueType();
  return stream.input.subarray(stream.at - count, stream.at);
}

/**
 * A module's types and functions, which keep their indexes. After its types come each of them with the fuel, and then each one's
 * results alone. After its functions come the wrappers of its imports, and then those of its exports.
 */
export class Functions {
  readonly #signatures: Signature[] = [];
  /** The original type of each function, imported ones first. */
  readonly #types: number[] = [];
  #imported = 0;
  /** By the function that it calls, the index of each wrapper for an export or the start. */
  readonly #exported = new Map<number, number>();

  readType(stream: Stream): void {
    if (stream.byte() !== TYPE.function) throw unsupported('a garbage-collected type');
    this.#signatures.push({ parameters: readValueTypes(stream), results: readValueTypes(stream) });
  }

  readImport(stream: Stream): void {
    this.#types.push(stream.u32());
    this.#imported++;
  }

  readDeclaration(stream: Stream): void {
    this.#types.push(stream.move((type) => this.meteredType(type)));
  }

  meteredType(type: number): number {
    return type + this.#signatures.length;
  }

  /** The index by which metered code calls a function or refers to it. */
  inside(index: number): number {
    return index < this.#imported ? index + this.#types.length : index;
  }

  /** The index for an export or the start. It assigns a wrapper to a function of the module's own. */
  outside(index: number): number {
    if (index < this.#imported) return index;
    const wrapper = this.#exported.get(index) ?? this.#types.length + this.#imported + this.#exported.size;
    this.#exported.set(index, wrapper);
    return wrapper;
  }

  /** For the function with this place in the code section: its parameters, and the type of a block that gives its results. */
  ofBody(place: number): { parameters: number; blockType: number } {
    const { type, parameters } = this.#of(this.#imported + place);
    return { parameters, blockType: type + 2 * this.#signatures.length };
  }

  #of(index: number): { type: number; parameters: number } {
    const type = this.#types[index] ?? -1;
    const signature = this.#signatures[type];
    if (!signature) throw malformed('a function or its type does not exist');
    return { type, parameters: signature.parameters.length };
  }

  /** Adds the new types and the wrappers. `fuel` is the index of the shared counter. */
  appendTo(sections: Sections, fuel: number, moduleBytes: number): void {
    const wrapped = [...Array(this.#imported).keys(), ...this.#exported.keys()];
    // A wrapper names each parameter, so one long type could make a small module very large.
    const passed = wrapped.reduce((sum, index) => sum + this.#of(index).parameters, 0);
    if (passed > moduleBytes * LIMITS.wasm_parameters_per_byte)
      throw tooLarge(`the imports and exports of a module of ${moduleBytes} bytes have ${passed} parameters`);

    sections.append(SECTION.type, this.#signatures, ({ parameters, results }) =>
      encodeType([...parameters, TYPE.i64], [...results, TYPE.i64]),
    );
    sections.append(SECTION.type, this.#signatures, ({ results }) => encodeType([], [...results]));
    sections.append(SECTION.function, wrapped, (index) => {
      const { type } = this.#of(index);
      return leb(index < this.#imported ? this.meteredType(type) : type);
    });
    sections.append(SECTION.code, wrapped, (index) =>
      vector(vector([]).concat(this.#wrapperCode(index, fuel), OP.end)),
    );
    // Code may refer only to a function that is named outside the code, and the exports now name wrappers.
    const referable = wrapped.flatMap((index) => leb(this.inside(index)));
    sections.append(SECTION.element, [referable], (indexes) => [
      DECLARED,
      KIND.function,
      ...leb(wrapped.length),
      ...indexes,
    ]);
  }

  #wrapperCode(index: number, fuel: number): number[] {
    const { parameters } = this.#of(index);
    const [load, store] = [
      [OP.global_get, ...leb(fuel)],
      [OP.global_set, ...leb(fuel)],
    ];
    const call = [OP.call, ...leb(index)];
    return index < this.#imported
      ? getLocals(parameters + 1).concat(store, call, load)
      : getLocals(parameters).concat(load, call, store);
  }
}
