// A config repo on disk, and the real command line to run on it.
import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { directoryTree } from '../../dist/adapters/git/directory.js';
import { Loader } from '../../dist/reconciler/load/load.js';
import { sha256 } from '../../dist/schemas/digest.js';

export const PROJECT = fileURLToPath(new URL('../..', import.meta.url));
export const EXAMPLE = join(PROJECT, 'examples/station-config');

const scratch = mkdtempSync(join(tmpdir(), 'station-config-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));

export const CODE = 'export const one = 1;\nexport const two = 2;\n';
export const DIGEST = sha256(CODE);

/** A YAML document with one line for each field. An undefined field is left out. */
export function yaml(kind, fields) {
  const given = Object.entries({ kind, api_version: 1, ...fields }).filter(([, value]) => value !== undefined);
  return given.map(([key, value]) => `${key}: ${value}\n`).join('');
}

const PINNED = { version: '1.0.0', runtime: 'javascript', artifact: 'artifacts/code.js', sha256: DIGEST };
export const manifest = (fields) =>
  yaml('Plugin', { id: 'notes', ...PINNED, commands: '[notes.add, notes.list]', ...fields });
export const grant = (fields) => yaml('Grant', { plugin: 'notes', ...fields });
export const verifier = (fields) => yaml('Verifier', { id: 'judge', ...PINNED, ...fields });
export const contract = (fields) =>
  yaml('CapabilityContract', {
    id: 'standard',
    version: '1.0.0',
    target_kinds: '[tool]',
    required_verifiers: '[{ id: judge, version: 1.0.0 }]',
    ...fields,
  });
export const suite = (fields) =>
  yaml('RegressionSuite', { plugin: 'notes', cases: '[{ name: a, command: notes.list, expect: {} }]', ...fields });

export const VALID = {
  'station.yaml': yaml('Station', { default_contract: 'standard' }),
  'artifacts/code.js': CODE,
  'contracts/standard.yaml': contract(),
  'verifiers/judge.yaml': verifier(),
  'plugins/notes.yaml': manifest(),
  'grants/notes.yaml': grant(),
};

/** A file is its content, `{ link }` for a symbolic link, or null for none. */
export function write(dir, files) {
  for (const [path, content] of Object.entries(files)) {
    if (content === null) continue;
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    if (typeof content.link === 'string') symlinkSync(content.link, join(dir, path));
    else writeFileSync(join(dir, path), content);
  }
  return dir;
}

export const folder = (files = {}) => write(mkdtempSync(join(scratch, 'repo-')), files);
export const repo = (changes) => folder({ ...VALID, ...changes });
export const read = (dir, path) => readFileSync(join(dir, path), 'utf8');
export const loadDir = async (dir, loader = new Loader()) => loader.load(await directoryTree(dir));
export const load = (changes) => loadDir(repo(changes));
export const places = (problems) =>
  problems.map(({ code, file, line, column }) => `${code} ${[file, line, column].filter(Boolean).join(':')}`);

export function git(cwd, ...args) {
  const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  return execFileSync('git', [...identity, ...args], { cwd, encoding: 'utf8', stdio: 'pipe' });
}

export function station(cwd, ...args) {
  return new Promise((resolve) => {
    execFile(process.execPath, [join(PROJECT, 'dist/host/cli/main.js'), ...args], { cwd }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}
