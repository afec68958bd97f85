// A config repo, a loopback npm registry, and the command line to run in them.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { cli } from '../support/cli.js';
import { Repo } from '../support/repo.js';
import { scratch } from '../support/story.js';
import { registry } from './packaging-registry.js';

export const sandboxed = { skip: process.platform !== 'linux' && 'servers need Linux' };
export const tool = (name, description, properties = {}) => ({
  name,
  description,
  inputSchema: { type: 'object', properties },
});

export function fill(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  return folder;
}

export async function setUp(t, env = {}) {
  const top = scratch(t);
  const npm = await registry(t, top);
  const repo = new Repo(join(top, 'config'));
  const station = (...words) => cli(words, { cwd: repo.directory, env: { ...npm.env, ...env } });
  const ok = async (...words) => {
    const { code, stdout, stderr } = await station(...words);
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  };
  await ok('init', '.');
  const read = (path) => readFileSync(join(repo.directory, path), 'utf8');
  const edit = (path, from, to) => fill(repo.directory, { [path]: read(path).replace(from, to) });
  return { top, npm, repo, station, ok, read, edit };
}
