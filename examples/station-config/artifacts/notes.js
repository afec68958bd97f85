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
      {
        name: 'notes.remove',
        description: 'Remove the note at a path.',
        input_schema: { type: 'object', required: ['path'], properties: { path: { type: 'string' } } },
      },
      { name: 'notes.view', description: "Draw the notes on the station's web page." },
    ],
  };
}

// The page draws this data. Each button and form calls one of the actions that the manifest declares.
function view(paths, host) {
  const rowOf = (path) => ({
    cells: [host.read(path).slice(0, 500), path],
    buttons: [{ label: 'Remove', action: 'notes.remove', input: { path } }],
  });
  const fields = [{ name: 'text', label: 'Text', type: 'lines', required: true }];
  return {
    blocks: [
      {
        heading: 'Latest notes',
        text: `Notes in the workspace: ${paths.length}`,
        table: { columns: ['Note', 'File'], rows: paths.slice(-100).map(rowOf) },
      },
      { heading: 'New note', form: { label: 'Add note', action: 'notes.add', fields } },
    ],
  };
}

export function invoke(command, input, host) {
  const paths = host.list(FOLDER).filter((path) => /^notes\/\d{6}\.txt$/.test(path));
  if (command === 'notes.list') return paths.map((path) => host.read(path));
  if (command === 'notes.view') return view(paths, host);
  if (command === 'notes.remove') {
    if (!paths.includes(input?.path)) throw new Error('there is no note at that path');
    host.remove(input.path);
    return { removed: input.path };
  }

  if (typeof input?.text !== 'string') throw new Error('notes.add needs a text');
  const last = Number(paths.at(-1)?.match(/\d+/)[0] ?? 0);
  const path = `${FOLDER}${String(last + 1).padStart(6, '0')}.txt`;
  host.write(path, input.text);
  return { path };
}
