import { createReadStream } from 'node:fs';
import { readAtMost } from '../../../adapters/streams.js';
import { messageOf, StationError } from '../../../schemas/errors.js';
import { parseExact } from '../../../schemas/exact-json.js';
import type { Json } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import { plainJson } from '../../../schemas/text.js';
import type { StationCommand } from '../command.js';
import { print, printProblems } from '../output.js';
import { ask, defineOnHome, type HomeOptions } from './options.js';

/** Stops just past the limit, so that an endless input is refused like any other that is too large. */
async function readBounded(stream: AsyncIterable<Buffer>): Promise<string> {
  const tooLarge = new Error(`it is larger than ${LIMITS.input_bytes} bytes`);
  return new TextDecoder('utf-8', { fatal: true }).decode(await readAtMost(stream, LIMITS.input_bytes, tooLarge));
}

async function readInput(given: string): Promise<Json> {
  try {
    if (given === '-') return parseExact(await readBounded(process.stdin));
    return parseExact(given.startsWith('@') ? await readBounded(createReadStream(given.slice(1))) : given);
  } catch (error) {
    throw new StationError('input_invalid', `cannot read --input as JSON: ${messageOf(error)}`);
  }
}

export function defineInvokeCommand(program: StationCommand): void {
  defineOnHome(program, 'invoke <command>', 'call a command, and print its output as JSON')
    .examples(`station invoke notes.add --input '{"text":"hello"}'`)
    .option('--input <json>', 'the input: JSON, @FILE, or - for standard input', '{}')
    .option('--allocation <name>', 'the workspace that the call works in', 'default')
    .option('--detach', 'print the id of the invocation and return; `station log ID` shows how it ends')
    .action(async (command: string, options: HomeOptions & { input: string; allocation: string; detach?: boolean }) => {
      const { allocation, detach } = options;
      const input = await readInput(options.input);
      const invocation = await ask(options, 'invoke', { command, input, allocation, detach });
      if (detach) return print(options, invocation, () => [invocation.id]);
      print(options, invocation, () => (invocation.error ? [] : [plainJson(invocation.output, 2)]));
      if (!invocation.error) return;
      printProblems([invocation.error]);
      process.exitCode = 1;
    });
}
