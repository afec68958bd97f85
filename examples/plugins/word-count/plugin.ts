// A Wasm component in TypeScript. From the root of the repository:
//   npx jco componentize examples/plugins/word-count/plugin.ts --wit schemas/wit --disable all -o word-count.wasm
import { read } from 'station:plugin/workspace@1.0.0';

interface Input {
  text?: string;
  path?: string;
}

export function describe(): string {
  const description = 'Count the words in `text`, or in the file at `path`.';
  return JSON.stringify({ api_version: 1, commands: [{ name: 'words.count', description }] });
}

// A thrown string becomes the call's error, and so does a failed effect that is not caught. A thrown Error traps.
export function invoke(_command: string, input: string): string {
  const { text, path } = JSON.parse(input) as Input;
  const content = path === undefined ? text : read(path);
  if (content === undefined) throw 'the input needs text or path';
  return JSON.stringify({ words: content.match(/\S+/g)?.length ?? 0 });
}
