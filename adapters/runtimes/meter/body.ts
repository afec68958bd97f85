// Meters one function. Each straight run of instructions is charged as it ends. The fuel is checked on entry
// and at the head of each loop, because nothing can run for long without passing one of those.
import type { Functions } from './functions.js';
import { PAGE_BYTES, TABLE_ENTRY_BYTES } from './meter.js';
import { OP, readOpcode, skipImmediates, TYPE } from './opcodes.js';
import { leb, type Stream } from './stream.js';

/** A check is charged like the instructions that it is made of, so an empty loop is no slower to stop. */
const CHECK_FUEL = 4;
/** Bulk memory costs one unit for each 2^3 bytes, as a loop of 64-bit stores at least would. */
const BULK_BYTES_SHIFT = 3;

/** What metering has added to a module. */
export interface Layout {
  functions: Functions;
  /**
   * The two counters are imported after the module's own imported globals, at this index and the one after it.
   * Every global from there on moves up.
   */
  counters: number;
}

/** Steps over an instruction's immediates, and moves the index of a global or a function among them. */
export function moveImmediates(stream: Stream, op: number, { functions, counters }: Layout): void {
  if (op === OP.global_get || op === OP.global_set) moveGlobal(stream, counters);
  else if (op === OP.ref_func || op === OP.call || op === OP.return_call)
    stream.move((index) => functions.inside(index));
  else if (op === OP.call_indirect || op === OP.return_call_indirect) {
    stream.move((type) => functions.meteredType(type));
    stream.skipInteger();
  } else skipImmediates(stream, op);
}

export function moveGlobal(stream: Stream, counters: number): void {
  stream.move((index) => (index < counters ? index : index + 2));
}

/** The instruction sequences to insert into a function. `fuel` and `operand` are the indexes of two locals. */
class Snippets {
  readonly getFuel: number[];
  readonly setFuel: number[];
  /** Puts the fuel under the value on top of the stack. */
  readonly getFuelUnderOperand: number[];
  readonly check: number[];
  /** Tells the host what is left, before a trap. */
  readonly #store: number[];
  readonly #operand: number[];
  readonly #memory: number[];

  constructor(fuel: number, operand: number, counters: number) {
    this.getFuel = [OP.local_get, ...leb(fuel)];
    this.setFuel = [OP.local_set, ...leb(fuel)];
    this.#operand = leb(operand);
    this.#memory = leb(counters + 1);
    this.getFuelUnderOperand = [OP.local_set, ...this.#operand, ...this.getFuel, OP.local_get, ...this.#operand];
    this.#store = [...this.getFuel, OP.global_set, ...leb(counters)];
    this.check = this.#trapIfNegative(this.getFuel);
  }

  charge(stream: Stream, position: number, fuel: number): void {
    stream.insert(position, this.getFuel);
    stream.insert(position, [OP.i64_const]);
    stream.insert(position, leb(fuel));
    stream.insert(position, [OP.i64_sub]);
    stream.insert(position, this.setFuel);
  }

  /** Charges fuel for the length on top of the stack. */
  chargeLength(shift: number): number[] {
    const cost = [OP.i64_const, shift, OP.i64_shr_u];
    return [...this.#subtractOperand(this.getFuel, cost), ...this.setFuel, ...this.check];
  }

  /** Charges memory for the number of pages or entries on top of the stack. */
  chargeGrowth(unitBytes: number): number[] {
    const get = [OP.global_get, ...this.#memory];
    const cost = [OP.i64_const, ...leb(unitBytes), OP.i64_mul];
    return [...this.#subtractOperand(get, cost), OP.global_set, ...this.#memory, ...this.#trapIfNegative(get)];
  }

  #subtractOperand(get: number[], cost: number[]): number[] {
    const operand = [OP.local_get, ...this.#operand, OP.i64_extend_i32_u];
    return [OP.local_tee, ...this.#operand, ...get, ...operand, ...cost, OP.i64_sub];
  }

  #trapIfNegative(get: number[]): number[] {
    return [...get, OP.i64_const, 0, OP.i64_lt_s, OP.if, TYPE.none, ...this.#store, OP.unreachable, OP.end];
  }
}

/** Adds a local for an operand, and gives the number of locals that the function declared itself. */
function addLocal(stream: Stream): number {
  let locals = 0;
  for (let groups = stream.move((count) => count + 1); groups > 0; groups--) {
    locals += stream.u32();
    stream.valueType();
  }
  stream.insert(stream.at, [1, TYPE.i32]);
  return locals;
}

/** `place` is that of the function in the code section. */
export function meterBody(stream: Stream, place: number, layout: Layout): void {
  const { parameters, blockType } = layout.functions.ofBody(place);
  const own = addLocal(stream);
  // The locals are now the parameters, the fuel, the function's own, and the operand.
  const code = new Snippets(parameters, parameters + 1 + own, layout.counters);
  const moveLocal = (index: number): number => (index < parameters ? index : index + 1);
  // A branch out of the function ends this block instead, after which the fuel is added to the results.
  stream.insert(stream.at, [...code.check, OP.block, ...leb(blockType)]);
  let uncharged = CHECK_FUEL;
  let depth = 0;

  const endRun = (position: number, then: number[] = []): void => {
    if (uncharged > 0) code.charge(stream, position, uncharged);
    stream.insert(position, then);
    uncharged = 0;
  };

  while (depth >= 0) {
    const start = stream.at;
    const op = readOpcode(stream);
    // block, loop and end do no work, so they cost no fuel.
    if (op !== OP.block && op !== OP.loop && op !== OP.end) uncharged++;

    switch (op) {
      case OP.block:
        depth++;
        break;
      case OP.loop:
      case OP.if:
        endRun(start);
        depth++;
        break;
      case OP.end:
        endRun(start);
        depth--;
        break;
      case OP.else:
      case OP.br:
      case OP.br_if:
      case OP.br_table:
      case OP.unreachable:
        endRun(start);
        break;
      case OP.return:
      case OP.call:
      case OP.return_call:
        endRun(start, code.getFuel);
        break;
      case OP.call_indirect:
      case OP.return_call_indirect:
        endRun(start, code.getFuelUnderOperand);
        break;
      case OP.memory_init:
      case OP.memory_copy:
      case OP.memory_fill:
        stream.insert(start, code.chargeLength(BULK_BYTES_SHIFT));
        break;
      case OP.table_init:
      case OP.table_copy:
      case OP.table_fill:
        stream.insert(start, code.chargeLength(0));
        break;
      case OP.memory_grow:
        stream.insert(start, code.chargeGrowth(PAGE_BYTES));
        break;
      case OP.table_grow:
        stream.insert(start, code.chargeGrowth(TABLE_ENTRY_BYTES));
        break;
    }

    if (op >= OP.local_get && op <= OP.local_tee) stream.move(moveLocal);
    else moveImmediates(stream, op, layout);

    if (op === OP.call || op === OP.call_indirect) stream.insert(stream.at, code.setFuel);
    if (op === OP.loop) {
      stream.insert(stream.at, code.check);
      uncharged = CHECK_FUEL;
    }
  }
  stream.insert(stream.at, [...code.getFuel, OP.end]);
}
