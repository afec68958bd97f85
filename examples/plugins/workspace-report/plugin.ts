// A Wasm component in AssemblyScript that reports on its workspace and edits it.
import { failure, list, ok, read, remove, Result, returnResult, returnString, write } from './abi';
import { quote, stringMembers } from './json';

export { cabi_realloc } from './abi';

function entry(name: string, description: string, members: string[]): string {
  const properties = members.map<string>((member: string) => `"${member}":{"type":"string"}`).join(',');
  const required = members.map<string>((member: string) => quote(member)).join(',');
  const schema = `{"type":"object","properties":{${properties}},"required":[${required}]}`;
  return `{"name":"${name}","description":"${description}","input_schema":${schema}}`;
}

export function describe(): usize {
  const commands = [
    entry('workspace.report', 'Count the files and their bytes, and list their paths.', []),
    entry('workspace.note', 'Write a text file.', ['path', 'text']),
    entry('workspace.remove', 'Remove a file.', ['path']),
    entry('workspace.read', 'Read a text file.', ['path']),
    entry('diagnostic.spin', 'Loop until the fuel runs out.', []),
  ];
  return returnString(`{"api_version":1,"commands":[${commands.join(',')}]}`);
}

function report(): Result {
  const listed = list('');
  if (listed.failed) return listed;
  let bytes = 0;
  for (let index = 0; index < listed.paths.length; index++) {
    const file = read(listed.paths[index]);
    if (file.failed) return file;
    bytes += String.UTF8.byteLength(file.text);
  }
  const paths = listed.paths.map<string>((path: string) => quote(path)).join(',');
  return ok(`{"files":${listed.paths.length},"bytes":${bytes},"paths":[${paths}]}`);
}

function noteFile(path: string, text: string): Result {
  const result = write(path, text);
  return result.failed ? result : ok(`{"path":${quote(path)},"bytes":${String.UTF8.byteLength(text)}}`);
}

function removeFile(path: string): Result {
  const result = remove(path);
  return result.failed ? result : ok(`{"path":${quote(path)},"removed":true}`);
}

function readFile(path: string): Result {
  const result = read(path);
  return result.failed ? result : ok(`{"path":${quote(path)},"text":${quote(result.text)}}`);
}

function run(command: string, input: Map<string, string>): Result {
  if (command === 'diagnostic.spin') for (;;);
  if (command === 'workspace.report') return report();
  if (!input.has('path')) return failure('the input needs a string named path');
  if (command === 'workspace.read') return readFile(input.get('path'));
  if (command === 'workspace.remove') return removeFile(input.get('path'));
  if (command !== 'workspace.note') return failure(`there is no command ${command}`);
  if (!input.has('text')) return failure('the input needs a string named text');
  return noteFile(input.get('path'), input.get('text'));
}

export function invoke(command: usize, commandLength: usize, input: usize, inputLength: usize): usize {
  const members = stringMembers(String.UTF8.decodeUnsafe(input, inputLength));
  return returnResult(run(String.UTF8.decodeUnsafe(command, commandLength), members));
}
