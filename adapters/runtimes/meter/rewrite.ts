// V8 has no fuel, and no cap on the memory of several instances together. One pass over a core module makes it
// count both itself, in two imported globals. The limits are not in the code, so one compilation serves any grant.
import { messageOf, type StationError } from '../../../schemas/errors.js';
import { type Layout, meterBody, moveGlobal, moveImmediates } from './body.js';
import { Functions } from './functions.js';
import { METER_IMPORT, PAGE_BYTES, TABLE_ENTRY_BYTES } from './meter.js';
import { KIND, OP, readOpcode, TYPE } from './opcodes.js';
import { SECTION, Sections } from './sections.js';
import { malformed, type Stream, tooLarge, unsupported } from './stream.js';

export interface MeteredModule {
  module: WebAssembly.Module;
  /** What the module's own memories and tables take when an instance starts. */
  initialBytes: number;
}

const encodeName = (name: string): number[] => [name.length, ...Buffer.from(name)];
const importCounter = (name: string): number[] => [
  ...encodeName(METER_IMPORT),
  ...encodeName(name),
  KIND.global,
  TYPE.i64,
  1, // mutable
];

function readMinimum(stream: Stream): number {
  const flags = stream.byte();
  if (flags > 1) throw unsupported('a shared or 64-bit memory or table');
  const minimum = stream.u32();
  if (flags === 1) stream.u32();
  return minimum;
}

function readTable(stream: Stream): number {
  stream.valueType();
  return readMinimum(stream);
}

function readGlobalType(stream: Stream): void {
  stream.valueType();
  stream.byte();
}

function readImport(stream: Stream, layout: Layout): void {
  if (stream.name() === METER_IMPORT) throw malformed(`it imports ${METER_IMPORT}, which is the host's`);
  stream.name();
  const kind = stream.byte();
  if (kind === KIND.function) layout.functions.readImport(stream);
  else if (kind === KIND.table) readTable(stream);
  else if (kind === KIND.memory) readMinimum(stream);
  else if (kind === KIND.global) readGlobalType(stream);
  else throw unsupported(`an import of kind ${kind}`);
  if (kind === KIND.global) layout.counters++;
}

function editExport(stream: Stream, { functions, counters }: Layout): void {
  stream.name();
  const kind = stream.byte();
  if (kind === KIND.global) moveGlobal(stream, counters);
  else stream.move((index) => (kind === KIND.function ? functions.outside(index) : index));
}

function editConstant(stream: Stream, layout: Layout): void {
  for (let op = readOpcode(stream); op !== OP.end; op = readOpcode(stream)) moveImmediates(stream, op, layout);
}

/** The flags' bits mean: passive; names a table (or, if passive, is only declared); holds expressions. */
function editElement(stream: Stream, layout: Layout): void {
  const flags = stream.u32();
  if ((flags & 3) === 2) stream.u32();
  if (!(flags & 1)) editConstant(stream, layout);
  if (flags & 3) {
    if (flags & 4) stream.valueType();
    else stream.byte();
  }
  stream.each(() => (flags & 4 ? editConstant(stream, layout) : moveImmediates(stream, OP.ref_func, layout)));
}

/** The flags mean: 0 active, 1 passive, 2 active in a named memory. */
function editData(stream: Stream, layout: Layout): void {
  const flags = stream.u32();
  if (flags === 2) stream.u32();
  if (flags !== 1) editConstant(stream, layout);
  stream.skip(stream.u32());
}

function compile(bytes: Uint8Array, refusal: (why: string) => StationError): WebAssembly.Module {
  try {
    return new WebAssembly.Module(bytes as Uint8Array<ArrayBuffer>);
  } catch (error) {
    throw error instanceof WebAssembly.CompileError ? refusal(messageOf(error)) : error;
  }
}

/** An index that is out of range could name what metering adds, such as a wrapper, and so let a module make up fuel. */
function requireValid(given: Uint8Array): void {
  compile(given, malformed);
}

export function meterModule(given: Uint8Array): { bytes: Uint8Array; initialBytes: number } {
  const sections = new Sections(given);
  const functions = new Functions();
  const layout = { functions, counters: 0 };
  let initialBytes = 0;
  sections.edit(SECTION.type, (stream) => functions.readType(stream));
  sections.edit(SECTION.import, (stream) => readImport(stream, layout));
  sections.edit(SECTION.function, (stream) => functions.readDeclaration(stream));
  sections.edit(SECTION.table, (stream) => (initialBytes += readTable(stream) * TABLE_ENTRY_BYTES));
  sections.edit(SECTION.memory, (stream) => (initialBytes += readMinimum(stream) * PAGE_BYTES));
  sections.edit(SECTION.global, (stream) => {
    readGlobalType(stream);
    editConstant(stream, layout);
  });
  sections.edit(SECTION.export, (stream) => editExport(stream, layout));
  sections.moveStart((index) => functions.outside(index));
  sections.edit(SECTION.element, (stream) => editElement(stream, layout));
  sections.edit(SECTION.code, (stream, place) => stream.sized(() => meterBody(stream, place, layout)));
  sections.edit(SECTION.data, (stream) => editData(stream, layout));
  requireValid(given);
  sections.append(SECTION.import, ['fuel', 'memory'], importCounter);
  functions.appendTo(sections, layout.counters, given.length);
  return { bytes: sections.join(), initialBytes };
}

export function compileMetered(given: Uint8Array): MeteredModule {
  const { bytes, initialBytes } = meterModule(given);
  return { module: compile(bytes, tooLarge), initialBytes };
}
