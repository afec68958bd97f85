// Puts a plugin into an environment.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onDisk } from '../../../adapters/git/directory.js';
import type { Config } from '../../../reconciler/load/config.js';
import { parseFile } from '../../../reconciler/load/file.js';
import { StationError } from '../../../schemas/errors.js';
import { documentText, manifestNodeOf } from './drafts.js';
import { applyEdits, setKey } from './edit.js';

export interface Selection {
  file: string;
  text: string;
  exists: boolean;
}

export function selection(dir: string, config: Config, id: string, plugin: string): Selection {
  const before = config.environments.get(id);
  if (!before) {
    const [file, text] = [`environments/${id}.yaml`, documentText('Environment', { id, plugins: [plugin] })];
    const [fault] = parseFile(text, 'Environment', { root: '', file }).problems;
    if (fault) throw new StationError('usage', `the environment would be invalid: ${fault.message}`);
    return { file, text, exists: false };
  }
  const { file } = config.locate(before);
  const text = onDisk(() => readFileSync(join(dir, file), 'utf8'));
  const edits = before.plugins.includes(plugin)
    ? []
    : [setKey(text, manifestNodeOf(file, text, id), 'plugins', [...before.plugins, plugin], 'id')];
  return { file, text: applyEdits(text, edits), exists: true };
}
