// A hook that reads each tool's result, and warns the caller when it seems to hold a credential.
const SIGNS = {
  'a private key': /-----BEGIN [A-Z ]*PRIVATE KEY-----/,
  'an AWS access key': /AKIA[0-9A-Z]{16}/,
  'a GitHub token': /gh[pousr]_[A-Za-z0-9]{36}/,
};

export function describe() {
  return { api_version: 1, commands: [{ name: 'resolve' }, { name: 'spot-secrets.read' }] };
}

export function invoke(command, { tool, output }) {
  if (command === 'resolve') return { hooks: [{ point: 'after-tool', command: 'spot-secrets.read' }] };
  const text = JSON.stringify(output);
  const found = Object.keys(SIGNS).filter((what) => SIGNS[what].test(text));
  return { notes: found.map((what) => `The result of ${tool} seems to hold ${what}. Do not repeat it.`) };
}
