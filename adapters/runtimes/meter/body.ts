// Meters one function. Each straight run of instructions is charged as it ends. The fuel is checked on entry
// and at the head of each loop, because nothing can run for long without passing one of those.
// The count lives in a local, which is several times faster than the shared global, and is written back
// wherever control leaves the function.
import { PAGE_BYTES, TABLE_ENTRY_BYTES } from './meter.js';
import { OP, readOpcode, skipImmediates, TYPE } from './opcodes.js';
import { leb, malformed, type Stream } from './stream.js';

/** A check is charged like the instructions that it is made of, so an empty loop is no slower to stop. */
const CHECK_FUEL = 4;
/** Bulk memory costs one unit for each 2^3 bytes, as a loop of 64-bit stores at least would. */
const BULK_BYTES_SHIFT = 3;

/**
 * The two counters are imported after the module's own imported globals, at `counters` and the index after it.
 * Every global from there on moves up, so no index in the input can name a counter.
 */
export function moveGlobal(stream: Stream, counters: number): void {
  const start = stream.at;
  const index = stream.u32();
  if (index >= 2 ** 31) throw malformed('a global does not exist');
  if (index >= counters) stream.replace(start, leb(index + 2));
}

/** The instruction sequences to insert into a function that has `locals` locals of its own. */
class Snippets {
  readonly load: number[];
  readonly store: number[];
  readonly check: number[];
  readonly #getFuel: number[];
  readonly #setFuel: number[];
  readonly #operand: number[];
  readonly #memory: number[];

  constructor(locals: number, counters: number) {
    this.#getFuel = [OP.local_get, ...leb(locals)];
    this.#setFuel = [OP.local_set, ...leb(locals)];
    this.#operand = leb(locals + 1);
    this.#memory = leb(counters + 1);
    this.load = [OP.global_get, ...leb(counters), ...this.#setFuel];
    this.store = [...this.#getFuel, OP.global_set, ...leb(counters)];
    this.check = this.#trapIfNegative(this.#getFuel);
  }

  charge(stream: Stream, position: number, fuel: number): void {
    stream.insert(position, this.#getFuel);
    stream.insert(position, [OP.i64_const]);
    stream.insert(position, leb(fuel));
    stream.insert(position, [OP.i64_sub]);
    stream.insert(position, this.#setFuel);
  }

  /** Charges fuel for the length on top of the stack. */
  chargeLength(shift: number): number[] {
    const cost = [OP.i64_const, shift, OP.i64_shr_u];
    return [...this.#subtractOperand(this.#getFuel, cost), ...this.#setFuel, ...this.check];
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
    return [...get, OP.i64_const, 0, OP.i64_lt_s, OP.if, TYPE.none, ...this.store, OP.unreachable, OP.end];
  }
}

/** Adds two locals, for the fuel and for an operand, and returns the original number of locals. */
function addLocals(stream: Stream, parameters: number): number {
  const start = stream.at;
  const groups = stream.u32();
  stream.replace(start, leb(groups + 2));
  let locals = parameters;
  for (let group = 0; group < groups; group++) {
    locals += stream.u32();
    stream.valueType();
  }
  if (locals >= 2 ** 31) throw malformed('a function has too many locals');
  stream.insert(stream.at, [1, TYPE.i64, 1, TYPE.i32]);
  return locals;
}

/** The outermost label that a branch may take. */
function readTargets(stream: Stream, op: number): number {
  let outermost = 0;
  if (op === OP.br_table) stream.each(() => (outermost = Math.max(outermost, stream.u32())));
  return Math.max(outermost, stream.u32());
}

export function meterBody(stream: Stream, parameters: number, counters: number): void {
  const locals = addLocals(stream, parameters);
  const code = new Snippets(locals, counters);
  stream.insert(stream.at, code.load);
  stream.insert(stream.at, code.check);
  let uncharged = CHECK_FUEL;
  let depth = 0;

  const endRun = (position: number, leaves: boolean): void => {
    if (uncharged > 0) code.charge(stream, position, uncharged);
    if (leaves) stream.insert(position, code.store);
    uncharged = 0;
  };

  while (depth >= 0) {
    const start = stream.at;
    const op = readOpcode(stream);
    // block, loop and end do no work, so they cost no fuel.
    if (op !== OP.block && op !== OP.loop && op !== OP.end) uncharged++;

    if (op >= OP.local_get && op <= OP.local_tee) {
      if (stream.u32() >= locals) throw malformed('a local does not exist');
      continue;
    }
    if (op === OP.global_get || op === OP.global_set) {
      moveGlobal(stream, counters);
      continue;
    }
    if (op >= OP.br && op <= OP.br_table) {
      endRun(start, readTargets(stream, op) >= depth);
      continue;
    }

    skipImmediates(stream, op);
    switch (op) {
      case OP.block:
        depth++;
        break;
      case OP.loop:
        endRun(start, false);
        stream.insert(stream.at, code.check);
        uncharged = CHECK_FUEL;
        depth++;
        break;
      case OP.if:
        endRun(start, false);
        depth++;
        break;
      case OP.else:
        endRun(start, false);
        break;
      case OP.end:
        endRun(start, depth === 0);
        depth--;
        break;
      case OP.unreachable:
      case OP.return:
      case OP.return_call:
      case OP.return_call_indirect:
        endRun(start, true);
        break;
      case OP.call:
      case OP.call_indirect:
        endRun(start, true);
        stream.insert(stream.at, code.load);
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
  }
}
