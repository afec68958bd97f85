// A real config repo for tests to edit and commit to.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { appendFileSync, cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse, stringify } from 'yaml';

export const EXAMPLE = fileURLToPath(new URL('../../examples/station-config', import.meta.url));

export const GIT_ENV = {
  ...process.env,
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_AUTHOR_NAME: 'test',
  GIT_AUTHOR_EMAIL: 'test@station.invalid',
  GIT_COMMITTER_NAME: 'test',
  GIT_COMMITTER_EMAIL: 'test@station.invalid',
};

export const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** A plugin whose `ID.version` tells which bytes answered, and whose `ID.do` makes the effects that it is given. */
export function pluginCode(version, commands, prelude = '') {
  return `export function describe() { return { api_version: 1, commands: ${JSON.stringify(commands)}.map((name) => ({ name })) }; }
export function invoke(command, input, host) {
  ${prelude}
  if (!command.endsWith('.do')) return ${JSON.stringify(version)};
  return input.map(([effect, ...args]) => {
    if (effect === 'throw') throw new Error(args[0]);
    if (effect === 'until') { while (host.list(args[0]).length === 0) for (let i = 0; i < 2e4; i++); return ${JSON.stringify(version)}; }
    return host[effect](...args) ?? null;
  });
}`;
}

export const verifierCode = (
  body,
) => `export function describe() { return { api_version: 1, commands: [{ name: 'verify' }] }; }
export function invoke(command, input, host) { ${body} }`;

/** Rejects any version that contains its config's `forbid`. */
const JUDGE = `const verdict = input.plugin.version.includes(input.config.forbid) ? 'rejected' : 'passed';
  return { checks: [{ id: 'version', required: true, verdict, evidence: { actual: input.plugin.version } }] };`;

export class Repo {
  constructor(directory) {
    this.directory = directory;
    mkdirSync(directory, { recursive: true });
    this.git('init', '--quiet', '--initial-branch=main');
    // Otherwise each commit and each push starts one more git, to find that there is nothing to tidy.
    appendFileSync(join(directory, '.git/config'), '[maintenance]\nauto = false\n[receive]\nautogc = false\n');
  }

  git(...words) {
    return this.#run('git', words);
  }

  #run(program, words) {
    return execFileSync(program, words, {
      cwd: this.directory,
      env: GIT_ENV,
      encoding: 'utf8',
      stdio: 'pipe',
      maxBuffer: 2 ** 28,
    }).trim();
  }

  /** `key` is the file of an SSH key that signs it. */
  commit(message = 'change', key) {
    const signing = key ? ['-c', 'gpg.format=ssh', '-c', `user.signingkey=${key}`, '-c', 'commit.gpgsign=true'] : [];
    // A shell starts a process for much less than Node does.
    const script = 'git add --all && git "$@" commit --quiet --allow-empty -m "$0" && git rev-parse HEAD';
    return this.#run('sh', ['-c', script, message, ...signing]);
  }

  revert(commit = 'HEAD') {
    this.git('revert', '--no-edit', commit);
    return this.git('rev-parse', 'HEAD');
  }

  read(path) {
    return readFileSync(join(this.directory, path), 'utf8');
  }

  write(path, content) {
    mkdirSync(dirname(join(this.directory, path)), { recursive: true });
    writeFileSync(join(this.directory, path), content);
    return this;
  }

  remove(...paths) {
    for (const path of paths) rmSync(join(this.directory, path), { recursive: true });
    return this;
  }

  document(path, kind, fields) {
    return this.write(path, stringify({ kind, api_version: 1, ...fields }));
  }

  edit(path, fields) {
    return this.write(path, stringify({ ...parse(this.read(path)), ...fields }));
  }

  /** Writes a manifest and its artifact, and leaves the grant alone. */
  manifest(id, version, { code, prelude, ...fields } = {}) {
    const commands = fields.commands ?? [`${id}.version`, `${id}.do`];
    const bytes = code ?? pluginCode(version, commands, prelude);
    const pin = { runtime: 'javascript', artifact: `artifacts/${id}.js`, sha256: digest(bytes) };
    const capabilities = ['workspace-read', 'workspace-write'];
    return this.write(pin.artifact, bytes).document(`plugins/${id}.yaml`, 'Plugin', {
      id,
      version,
      ...pin,
      commands,
      capabilities,
      ...fields,
    });
  }

  grant(plugin, fields = {}) {
    return this.document(`grants/${plugin}.yaml`, 'Grant', {
      plugin,
      capabilities: ['workspace-read', 'workspace-write'],
      ...fields,
    });
  }

  plugin(id, version = '1', fields = {}) {
    return this.manifest(id, version, fields).grant(id);
  }

  verifier(id, { body = JUDGE, ...fields } = {}) {
    const code = verifierCode(body);
    const pin = { runtime: 'javascript', artifact: `verifiers/${id}.js`, sha256: digest(code) };
    return this.write(pin.artifact, code).document(`verifiers/${id}.yaml`, 'Verifier', {
      id,
      version: '1',
      ...pin,
      config: { forbid: 'bad' },
      ...fields,
    });
  }

  contract(id, verifiers, fields = {}) {
    const required_verifiers = verifiers.map((one) => (typeof one === 'string' ? { id: one, version: '1' } : one));
    return this.document(`contracts/${id}.yaml`, 'CapabilityContract', {
      id,
      version: '1',
      target_kinds: ['tool'],
      required_verifiers,
      ...fields,
    });
  }

  suite(plugin, cases) {
    return this.document(`regressions/${plugin}.yaml`, 'RegressionSuite', { plugin, cases });
  }

  /** The least that is valid: one contract with the one verifier `judge`. */
  minimal() {
    return this.document('station.yaml', 'Station', { default_contract: 'standard' })
      .verifier('judge')
      .contract('standard', ['judge']);
  }

  /** The example's station, contracts and verifiers in place of the minimal ones. */
  standard() {
    for (const path of ['station.yaml', 'contracts', 'verifiers'])
      cpSync(join(EXAMPLE, path), join(this.directory, path), { recursive: true });
    return this;
  }
}
