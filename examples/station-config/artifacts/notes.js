// Keeps each note as one file in the workspace, numbered in the order they were added.
const FOLDER = 'notes/';

export function describe() {
  return {
    api_version: 1,
    commands: [
      {
        name: 'notes.add',
        description: 'Add a note.',
        input_schema: { type: 'object', required: ['text'], properties: { text: { type: 'string' } } },
      },
      { name: 'notes.list', description: 'List the texts of all notes, oldest first.' },
    ],
  };
}

export function invoke(command, input, host) {
  const paths = host.list(FOLDER).filter((path) => /^notes\/\d{6}\.txt$/.test(path));
  if (command === 'notes.list') return paths.map((path) => host.read(path));

  if (typeof input?.text !== 'string') throw new Error('notes.add needs a text');
  const last = Number(paths.at(-1)?.match(/\d+/)[0] ?? 0);
  const path = `${FOLDER}${String(last + 1).padStart(6, '0')}.txt`;
  host.write(path, input.text);
  return { path };
}
