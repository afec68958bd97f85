// Calls a runtime as the kernel does, with a small workspace in place of the broker.
import { after } from 'node:test';
import { openWasmRuntimes } from '../../dist/adapters/runtimes/sandboxed.js';
import { sha256 } from '../../dist/schemas/digest.js';
import { StationError } from '../../dist/schemas/errors.js';
import { PLUGIN_LIMITS } from '../../dist/schemas/limits.js';

const opened = openWasmRuntimes();
export const { runtimes } = opened;
after(() => opened.close());

export function workspace(files = new Map()) {
  return async (effect) => {
    if (effect.kind === 'call') return `{"service":"${effect.service}","request":${effect.request}}`;
    if (effect.kind === 'list') return [...files.keys()].filter((path) => path.startsWith(effect.prefix)).sort();
    if (effect.kind !== 'write' && !files.has(effect.path))
      throw new StationError('file_missing', `there is no file ${effect.path}`);
    if (effect.kind === 'read') return files.get(effect.path);
    if (effect.kind === 'write') files.set(effect.path, effect.text);
    else files.delete(effect.path);
    return null;
  };
}

/** Each method gives the runtime's result, with the output parsed. */
export function plugin(runtime, content, from = runtimes) {
  const bytes = Buffer.from(content);
  const self = {
    sha256: sha256(bytes),
    reads: 0,
    describe: (options) => run({ kind: 'describe' }, options),
    invoke: (command, input = {}, options) => run({ kind: 'invoke', command, input: JSON.stringify(input) }, options),
  };
  const read = () => (self.reads++, bytes);
  async function run(entry, { limits, ...options } = {}) {
    const result = await from[runtime].run({
      artifact: { sha256: self.sha256, read },
      entry,
      limits: { ...PLUGIN_LIMITS, ...limits },
      lane: 'live',
      signal: new AbortController().signal,
      perform: workspace(),
      ...options,
    });
    return 'output' in result ? { ...result, output: JSON.parse(result.output) } : result;
  }
  return self;
}

/** A JavaScript plugin whose `invoke` has this body, which starts on line 2. */
export function script(body, from) {
  const describe = `export const describe = () => ({ api_version: 1, commands: [{ name: 'run' }] });`;
  return plugin('javascript', `export async function invoke(command, input, host) {\n${body}\n}\n${describe}`, from);
}
