// The world's functions in the component model's canonical ABI, written out because AssemblyScript has no
// binding generator. A string is a pointer and a length in UTF-8; a result is a tag and then a string or a list.

@external('station:plugin/workspace@1.0.0', 'read')
declare function hostRead(path: usize, pathLength: usize, result: usize): void;
@external('station:plugin/workspace@1.0.0', 'write')
declare function hostWrite(path: usize, pathLength: usize, text: usize, textLength: usize, result: usize): void;
@external('station:plugin/workspace@1.0.0', 'remove')
declare function hostRemove(path: usize, pathLength: usize, result: usize): void;
@external('station:plugin/workspace@1.0.0', 'list')
declare function hostList(prefix: usize, prefixLength: usize, result: usize): void;

/** `text` is the value or the error. Only `list` fills `paths`. */
export class Result {
  paths: string[] = [];

  constructor(
    public failed: bool,
    public text: string,
  ) {}
}

export function ok(text: string): Result {
  return new Result(false, text);
}

export function failure(text: string): Result {
  return new Result(true, text);
}

/** One result at a time, in either direction. */
const AREA = memory.data(12, 4);

function bytesOf(text: string): usize {
  return changetype<usize>(String.UTF8.encode(text));
}

function sizeOf(text: string): usize {
  return String.UTF8.byteLength(text);
}

function stringAt(pair: usize): string {
  return String.UTF8.decodeUnsafe(load<u32>(pair), load<u32>(pair, 4));
}

function received(hasText: bool): Result {
  if (load<u8>(AREA) !== 0) return failure(stringAt(AREA + 4));
  return ok(hasText ? stringAt(AREA + 4) : '');
}

export function read(path: string): Result {
  hostRead(bytesOf(path), sizeOf(path), AREA);
  return received(true);
}

export function write(path: string, text: string): Result {
  hostWrite(bytesOf(path), sizeOf(path), bytesOf(text), sizeOf(text), AREA);
  return received(false);
}

export function remove(path: string): Result {
  hostRemove(bytesOf(path), sizeOf(path), AREA);
  return received(false);
}

export function list(prefix: string): Result {
  hostList(bytesOf(prefix), sizeOf(prefix), AREA);
  const result = received(false);
  if (result.failed) return result;
  const first = load<u32>(AREA, 4);
  for (let index: u32 = 0; index < load<u32>(AREA, 8); index++) result.paths.push(stringAt(first + index * 8));
  return result;
}

export function returnString(text: string): usize {
  store<u32>(AREA, bytesOf(text), 4);
  store<u32>(AREA, sizeOf(text), 8);
  return AREA + 4;
}

export function returnResult(result: Result): usize {
  store<u8>(AREA, result.failed ? 1 : 0);
  returnString(result.text);
  return AREA;
}

/** How the host gets memory for what it passes in. Nothing is freed: each call has a fresh instance. */
export function cabi_realloc(old: usize, oldSize: usize, _align: usize, size: usize): usize {
  const block = heap.alloc(size);
  memory.copy(block, old, min(oldSize, size));
  return block;
}
