// A config repo of many small JavaScript plugins with one verifier, written straight into git.
import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { digest, GIT_ENV, pluginCode, Repo } from '../support/repo.js';

export const benchFolder = () => mkdtempSync(join(tmpdir(), 'station-bench-'));

function filesOf(id, version) {
  const code = pluginCode(version, [`${id}.version`]);
  const manifest = `kind: Plugin\napi_version: 1\nid: ${id}\nversion: '${version}'\nruntime: javascript\nartifact: artifacts/${id}.js\nsha256: ${digest(code)}\ncommands: [${id}.version]\n`;
  return { [`artifacts/${id}.js`]: code, [`plugins/${id}.yaml`]: manifest };
}

export class FleetRepo {
  #version = 1;

  constructor(folder, plugins) {
    this.repo = new Repo(join(folder, 'config')).minimal();
    this.repo.commit();
    if (plugins > 0) this.add(0, plugins);
  }

  /** One commit for each set of files. */
  import(commits) {
    const data = (text) => `data ${Buffer.byteLength(text)}\n${text}\n`;
    const stream = commits.map((files, index) => {
      const changes = Object.entries(files).map(([path, text]) => `M 100644 inline ${path}\n${data(text)}`);
      return `commit refs/heads/main\ncommitter bench <bench@station.invalid> now\n${data('change')}${index === 0 ? 'from refs/heads/main^0\n' : ''}${changes.join('')}`;
    });
    execFileSync('git', ['fast-import', '--quiet', '--date-format=now'], {
      cwd: this.repo.directory,
      env: GIT_ENV,
      input: stream.join(''),
    });
  }

  add(first, count) {
    const ids = Array.from({ length: count }, (_, index) => `p${first + index}`);
    const files = ids.flatMap((id) => [
      ...Object.entries(filesOf(id, '1')),
      [`grants/${id}.yaml`, `kind: Grant\napi_version: 1\nplugin: ${id}\n`],
    ]);
    this.import([Object.fromEntries(files)]);
  }

  /** Upgrades p0 in each of `commits` commits, and gives its last version. */
  change(commits = 1) {
    this.import(Array.from({ length: commits }, () => filesOf('p0', String(++this.#version))));
    return String(this.#version);
  }
}
