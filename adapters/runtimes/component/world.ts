// Checks a component against the plugin's WIT world. jco would link it whatever its imports' versions and types.
import { readFileSync } from 'node:fs';
import { StationError } from '../../../schemas/errors.js';
import { leb, Stream } from '../meter/stream.js';
import { isStubbed } from './wasi.js';

const WIT = new URL('../../../../schemas/wit/plugin.wit', import.meta.url);
const SECTION = { component: 4, instance: 5 };
const INSTANCE_SORT = 5;

interface World {
  imports: string[];
  /** Each with its type, as WIT. */
  exports: string[];
}

/** A reference component, which imports and exports exactly what the world does. */
let reference: Uint8Array | undefined;
let referenceWorld: World | undefined;

/** The worker is bundled as CommonJS, so jco, an ES module, needs `import()`. */
const wasmTools = (): Promise<typeof import('#jco/wasm-tools')> => import('#jco/wasm-tools');

export function invalid(message: string, hint?: string): StationError {
  return new StationError('artifact_invalid', message, { hint });
}

/** The tools throw their error as a string, with its causes on later lines. */
export function reasonOf(error: unknown): string {
  return String(error)
    .replace(/\s*\n+(Caused by:\n)?\s*(\d+: )?/g, ': ')
    .replace(/ \(at offset \w+\)/, '');
}

async function worldOf(component: Uint8Array): Promise<World> {
  const { componentWit } = await wasmTools();
  const wit = await componentWit(component);
  const items = (pattern: RegExp): string[] => [...wit.matchAll(pattern)].map(([, item = '']) => item);
  return { imports: items(/^ {2}import (\S+?)(?:;$|: )/gm), exports: items(/^ {2}export (.+);$/gm) };
}

const HEADER_BYTES = 8;
/** Custom sections, core modules and inner components. They are large, and define none of the import types. */
const BULKY_SECTIONS = [0, 1, 4];

function withoutBulkySections(component: Uint8Array): Uint8Array {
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

/** An empty component with only the imports `names`, typed as they are in `component`. */
async function importsAlone(component: Uint8Array, names: string[]): Promise<Uint8Array> {
  const { parse, print } = await wasmTools();
  const text = await print(withoutBulkySections(component));
  const imports = [...text.matchAll(/^ {2}\(import "(.+)" \(instance \(;\d+;\) \(type (\d+)\)\)\)$/gm)];
  const declarations = names.map((name) => {
    const index = imports.find(([, imported]) => imported === name)?.[2];
    const declaration = `^ {2}\\(type \\(;${index};\\)\\s+(\\(instance\\)|\\(instance$.*?^ {4}\\))`;
    const type = new RegExp(declaration, 'ms').exec(text);
    if (!type) throw new Error(`${name} is not imported as an interface`);
    return `(import "${name}" ${type[1]})`;
  });
  return parse(`(component ${declarations.join('\n')})`);
}

/** Nests `component` in `outer` and passes it the outer imports, so that a validator compares their types. */
function nested(component: Uint8Array, outer: Uint8Array, imports: string[]): Uint8Array {
  const given = imports.flatMap((name, index) => [...leb(name.length), ...Buffer.from(name), INSTANCE_SORT, index]);
  // One instance, made by instantiating component 0.
  const instances = [1, 0, 0, imports.length, ...given];
  return Buffer.concat([
    outer,
    Uint8Array.from([SECTION.component, ...leb(component.length)]),
    component,
    Uint8Array.from([SECTION.instance, ...leb(instances.length), ...instances]),
  ]);
}

export async function checkWorld(component: Uint8Array): Promise<void> {
  const { componentEmbed, componentNew, componentWit } = await wasmTools();
  reference ??= await componentNew(await componentEmbed({ dummy: true, witSource: readFileSync(WIT, 'utf8') }));
  const world = (referenceWorld ??= await worldOf(reference));
  const found = await worldOf(component).catch((error: unknown) => {
    throw invalid(`the component is malformed: ${reasonOf(error)}`);
  });
  const foreign = found.imports.filter((name) => !world.imports.includes(name) && !isStubbed(name));
  const hint = `a plugin may import only ${world.imports.join(', ')} and the parts of WASI 0.2 listed in docs/reference/plugins.md`;
  if (foreign.length > 0) throw invalid(`the component imports ${foreign.join(', ')}, outside the plugin world`, hint);
  const missing = world.exports.find((wanted) => !found.exports.includes(wanted));
  if (missing) throw invalid(`the component does not export ${missing}`);
  try {
    // The reference has no WASI imports, so if the component has any, a copy of its other imports is checked.
    const own = found.imports.filter((name) => !isStubbed(name));
    const inner = own.length < found.imports.length ? await importsAlone(component, own) : component;
    await componentWit(nested(inner, reference, world.imports));
  } catch (error) {
    throw invalid(`the component's imports differ from the plugin world's: ${reasonOf(error)}`);
  }
}
