// Builds the source tree in its workspace through the toolchain `join-js`. It can run nothing else.
const ENTRY = 'out/plugin.mjs';

export function describe() {
  const files = { type: 'object', additionalProperties: { type: 'string' } };
  const input_schema = { type: 'object', properties: { files } };
  const description = `Write any given files, then build src/ into ${ENTRY}.`;
  return { api_version: 1, commands: [{ name: 'compiler.build', description, input_schema }] };
}

export function invoke(command, { files = {} }, host) {
  for (const [path, text] of Object.entries(files)) host.write(path, text);
  const { exit_code, stdout, stderr } = host.call('join-js', {});
  // A failed build is an answer: the caller reads the log, edits, and builds again.
  return { entry: exit_code === 0 ? ENTRY : null, log: stdout + stderr };
}
