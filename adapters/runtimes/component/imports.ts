// A component's imports, apart from the component.
import { parse, print } from '@bytecodealliance/jco-transpile/wasm-tools';
import { Stream } from '../meter/stream.js';

const HEADER_BYTES = 8;
/** Custom sections, core modules and inner components: they hold the bulk, and define none of its own types. */
const BULKY_SECTIONS = [0, 1, 4];

function outline(component: Uint8Array): Uint8Array {
  const stream = new Stream(component);
  stream.skip(HEADER_BYTES);
  const kept = [component.subarray(0, HEADER_BYTES)];
  while (stream.at < component.length) {
    const start = stream.at;
    const section = stream.byte();
    stream.skip(stream.u32());
    if (!BULKY_SECTIONS.includes(section)) kept.push(component.subarray(start, stream.at));
  }
  return Buffer.concat(kept);
}

/** An empty component that has only these of `component`'s imports, with the types that it gives them. */
export async function importsAlone(component: Uint8Array, names: string[]): Promise<Uint8Array> {
  const text = await print(outline(component));
  const imports = [...text.matchAll(/^ {2}\(import "(.+)" \(instance \(;\d+;\) \(type (\d+)\)\)\)$/gm)];
  const declarations = names.map((name) => {
    const index = imports.find(([, imported]) => imported === name)?.[2];
    const type = new RegExp(`^ {2}\\(type \\(;${index};\\)\\s+(\\(instance\\)|\\(instance$.*?^ {4}\\))`, 'ms').exec(
      text,
    );
    if (!type) throw new Error(`${name} is not imported as an interface`);
    return `(import "${name}" ${type[1]})`;
  });
  return parse(`(component ${declarations.join('\n')})`);
}
