// Adds a case to a plugin's regression suite, and leaves the rest of its file as it is.
import { parseFile } from '../../../reconciler/load/file.js';
import type { Case } from '../../../schemas/documents.js';
import { StationError } from '../../../schemas/errors.js';
import { stringifyExact } from '../../../schemas/exact-json.js';
import { same } from '../../../schemas/json.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { Repo } from './added.js';
import { blockPair } from './block.js';
import { documentText, type Draft, writtenAs } from './drafts.js';
import { appendItem, applyEdits } from './edit.js';
import { writeAll } from './write.js';

function draftOf({ dir, config }: Repo, plugin: string, written: object): Draft {
  const before = config.suites.get(plugin);
  if (!before) {
    const text = documentText('RegressionSuite', { plugin }) + blockPair('cases', [written]);
    return { file: `regressions/${plugin}.yaml`, text, exists: false };
  }
  const { file } = config.locate(before);
  const { text, node } = writtenAs(dir, file, plugin, 'plugin');
  return { file, text: applyEdits(text, [appendItem(text, node, 'cases', written)]), exists: true };
}

/** Gives the suite's file. Nothing is written unless a station would read the same case back. */
export function addCase(repo: Repo, plugin: string, added: Case): string {
  const { dir, tree, config } = repo;
  if (!config.plugins.has(plugin))
    throw new StationError('plugin_unknown', `${dir} has no plugin ${plugin}`, {
      hint: 'give --dir the config root that the station follows',
    });
  const cases = config.suites.get(plugin)?.cases ?? [];
  if (cases.some(({ name }) => name === added.name))
    throw new StationError('usage', `the suite of ${plugin} already has a case "${added.name}"`, {
      hint: 'give another --name',
    });
  if (stringifyExact(added) !== JSON.stringify(added))
    throw new StationError('call_unrecordable', 'the call holds a number that a document cannot hold exactly', {
      hint: 'record another call',
    });
  const draft = draftOf(repo, plugin, {
    ...added,
    files: Object.keys(added.files).length > 0 ? added.files : undefined,
  });
  const isSmall = Buffer.byteLength(draft.text) <= LIMITS.document_bytes;
  const { documents = [], problems = [] } = isSmall
    ? parseFile(draft.text, 'RegressionSuite', { root: tree.root, file: draft.file })
    : {};
  if (
    problems.length > 0 ||
    !documents.some(({ document }) => document.kind === 'RegressionSuite' && same(document.cases, [...cases, added]))
  ) {
    const why = isSmall
      ? (problems[0]?.message ?? 'it would not read back the same')
      : `it would be over ${LIMITS.document_bytes} bytes`;
    throw new StationError('call_unrecordable', `the case cannot be added to ${draft.file}: ${why}`, {
      hint: 'record a smaller call, or add the case by hand',
    });
  }
  writeAll(dir, [draft]);
  return draft.file;
}
