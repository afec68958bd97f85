import type { Entries } from './entry.js';

/** Errors in the files of a config repo. */
export const CONFIG_ERRORS = {
  station_missing: [
    'no',
    'The config root has no Station document.',
    'check that this is the config root and that git does not ignore it; `station init DIR` writes a new one',
  ],
  encoding_invalid: ['no', 'A document file is not UTF-8 text.', 'save it as UTF-8'],
  syntax_invalid: [
    'no',
    'A document file is not valid YAML or JSON.',
    'check the indentation, quotes and brackets here and just above',
  ],
  document_too_large: [
    'no',
    'The documents exceed a limit on size, number, nesting or alias expansion.',
    'split or simplify the documents',
  ],
  not_regular: [
    'no',
    'A path that must be a plain file or folder is a link, a submodule or a special file.',
    'commit the real files here: links and submodules are never followed',
  ],
  kind_misplaced: ['no', 'A document is outside the folder of its kind.', 'move it to the folder of its kind'],
  key_unknown: [
    'no',
    'A document has a key that its kind does not define.',
    'see docs/reference/config.md for the keys of each kind',
  ],
  key_missing: ['no', 'A document lacks a required key.', 'see docs/reference/config.md for the keys of each kind'],
  key_repeated: [
    'no',
    'A mapping has the same key twice.',
    'keep one of them; between two documents, put a line of ---',
  ],
  value_invalid: ['no', 'A value has the wrong type or form.', 'see docs/reference/config.md for what each key takes'],
  id_repeated: ['no', 'Two documents or list items have the same id.', 'remove or rename one of them'],
  reference_dangling: ['no', 'A document refers to something that does not exist.', 'add it, or correct the name'],
  path_outside: [
    'no',
    'The path of an artifact or source is absolute, is a URL, or leaves the repository.',
    'commit the files to this repository, and give their path from the config root',
  ],
  artifact_missing: [
    'wait',
    "There is no file at a pinned artifact's path.",
    'correct the path, or commit the artifact: check that git does not ignore it',
  ],
  artifact_too_large: ['no', 'An artifact is over the size limit.', 'build a smaller artifact'],
  digest_mismatch: [
    'no',
    "A file's SHA-256 differs from its pinned digest.",
    'if the bytes are the right ones, run `station pin` and commit',
  ],
  source_missing: [
    'no',
    'There are no files at the declared source path.',
    'commit the source, correct the path, or remove source from the manifest',
  ],
  source_too_large: [
    'no',
    'A source folder is over the limit of size or number of files.',
    'have git ignore dependencies and build output',
  ],
  file_inaccessible: [
    'no',
    'A file or folder on disk cannot be read or written.',
    'check the path and its permissions',
  ],
  file_exists: ['no', 'The command would overwrite a file.', 'move that file away first; nothing was written'],
} as const satisfies Entries;
