// The builder's tools. Each is one request to the service `builder`, which decides what is allowed.
const text = (description) => ({ type: 'string', description });
const plugin = text("The plugin's id.");
const path = text('A path from the config root.');

const TOOLS = {
  checkout: ["Put a plugin's manifest, artifact and source in your workspace. This discards your edits to it.", { plugin }],
  list: ['List the files in your workspace.', {}],
  read: ['Read a file in your workspace.', { path }],
  write: ["Write one of a plugin's files, whole.", { path, text: text('The new content.') }],
  history: ['List the latest commits that changed a plugin.', { plugin }],
  reports: ['Read why earlier versions and proposals were rejected or rolled back.', { plugin }],
  build: ["Build the source, and update the artifact and the manifest's pins.", { plugin, version: text('The new version.') }],
  probe: ['Call the built candidate in a disposable station.', { plugin, command: text('One of its commands.') }, { input: { description: "The command's input." } }],
  freeze: [
    'Push the built candidate as a signed proposal, for others to judge and merge.',
    { plugin, summary: text('One line on what changes.') },
    { verifier_request: text('A check that you would like an operator to add.') },
  ],
};

export function describe() {
  const commands = Object.entries(TOOLS).map(([name, [description, required, optional]]) => ({
    name: `builder.${name}`,
    description,
    input_schema: { type: 'object', properties: { ...required, ...optional }, required: Object.keys(required) },
  }));
  return { api_version: 1, commands };
}

export function invoke(command, input, host) {
  return host.call('builder', { ...input, tool: command });
}
