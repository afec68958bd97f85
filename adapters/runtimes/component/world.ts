// Checks that a component fits the plugin world. jco would link it whatever the versions and types of its imports.
import { readFileSync } from 'node:fs';
import { componentEmbed, componentNew, componentWit } from '@bytecodealliance/jco-transpile/wasm-tools';
import { StationError } from '../../../schemas/errors.js';
import { leb } from '../meter/stream.js';
import { importsAlone } from './imports.js';
import { isInert } from './wasi.js';

const WIT = new URL('../../../../schemas/wit/plugin.wit', import.meta.url);
const SECTION = { component: 4, instance: 5 };
const INSTANCE_SORT = 5;

interface World {
  imports: string[];
  /** Each with its type, as WIT. */
  exports: string[];
}

/** A component that imports and exports exactly what the world does. */
let model: { bytes: Uint8Array; world: World } | undefined;

export function invalid(message: string): StationError {
  return new StationError('artifact_invalid', message);
}

/** The tools throw their error as a string, with its causes on later lines. */
export function reasonOf(error: unknown): string {
  return String(error)
    .replace(/\s*\n+(Caused by:\n)?\s*(\d+: )?/g, ': ')
    .replace(/ \(at offset \w+\)/, '');
}

async function worldOf(component: Uint8Array): Promise<World> {
  const wit = await componentWit(component);
  const items = (pattern: RegExp): string[] => [...wit.matchAll(pattern)].map(([, item = '']) => item);
  return { imports: items(/^ {2}import (\S+?)(?:;$|: )/gm), exports: items(/^ {2}export (.+);$/gm) };
}

async function buildModel(): Promise<{ bytes: Uint8Array; world: World }> {
  const bytes = await componentNew(await componentEmbed({ dummy: true, witSource: readFileSync(WIT, 'utf8') }));
  return { bytes, world: await worldOf(bytes) };
}

/** Nests `component` in the model and gives it the model's imports, so that a validator compares their types. */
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

function refuseForeignImports(found: World, world: World): void {
  const foreign = found.imports.filter((name) => !world.imports.includes(name) && !isInert(name));
  if (foreign.length === 0) return;
  throw new StationError('artifact_invalid', `the component imports ${foreign.join(', ')}, outside the plugin world`, {
    hint: `a plugin may import only ${world.imports.join(', ')} and the parts of WASI 0.2 listed in docs/plugins.md`,
  });
}

export async function checkWorld(component: Uint8Array): Promise<void> {
  const { bytes, world } = (model ??= await buildModel());
  const found = await worldOf(component).catch((error: unknown) => {
    throw invalid(`the component is malformed: ${reasonOf(error)}`);
  });
  refuseForeignImports(found, world);
  const missing = world.exports.find((wanted) => !found.exports.includes(wanted));
  if (missing) throw invalid(`the component does not export ${missing}`);
  try {
    // The model has no WASI to give, so a component that wants some is stood in for by its other imports.
    const own = found.imports.filter((name) => !isInert(name));
    const inner = own.length < found.imports.length ? await importsAlone(component, own) : component;
    await componentWit(nested(inner, bytes, world.imports));
  } catch (error) {
    throw invalid(`the component's imports differ from the plugin world's: ${reasonOf(error)}`);
  }
}
