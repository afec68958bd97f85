// Small components, written in the text format.
import { readFileSync } from 'node:fs';
import { componentEmbed, componentNew, parse } from '@bytecodealliance/jco-transpile/wasm-tools';

export const WIT = readFileSync(new URL('../../schemas/wit/plugin.wit', import.meta.url), 'utf8');
export const EXAMPLE = readFileSync(
  new URL('../../examples/station-config/artifacts/workspace-report.wasm', import.meta.url),
);

/** `invoke` runs `body` and then returns the result at address 0, which starts as ok("0") with its text at 16. */
export function coreModule({ imports = '', body = '' } = {}) {
  return parse(`(module ${imports}
    (memory (export "memory") 1)
    (data (i32.const 4) "\\10\\00\\00\\00\\01") (data (i32.const 16) "0")
    (global $free (mut i32) (i32.const 1024))
    (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
      (global.get $free)
      (global.set $free (i32.add (global.get $free) (local.get 3))))
    (func (export "describe") (result i32) (i32.const 4))
    (func $invoke (export "invoke") (param $command i32) (param $commandLength i32) (param $input i32)
      (param $inputLength i32) (result i32)
      ${body}
      (i32.const 0)))`);
}

export async function component({ wit = WIT, ...parts } = {}) {
  return componentNew(await componentEmbed({ binary: await coreModule(parts), witSource: wit }));
}

/** A body that does the work whose name is as long as the command. */
export function byCommand(works) {
  const when = ([name, work]) => `(if (i32.eq (local.get $commandLength) (i32.const ${name.length})) (then ${work}))`;
  return Object.entries(works).map(when).join('\n');
}
