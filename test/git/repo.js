// Real repos in a temporary folder, and the adapters pointed at them.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gitSource } from '../../dist/adapters/git/source.js';
import { serveGit } from '../support/git-server.js';
import { atEnd, scratch } from '../support/story.js';

const ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_AUTHOR_NAME: 'Operator',
  GIT_AUTHOR_EMAIL: 'ops@example.com',
  GIT_COMMITTER_NAME: 'Operator',
  GIT_COMMITTER_EMAIL: 'ops@example.com',
};

export function newRepo(t, ...initOptions) {
  const root = scratch(t);
  const dir = join(root, 'config');
  const mirror = join(root, 'mirror');
  mkdirSync(dir);
  const pipe = (input, ...args) =>
    execFileSync('git', args, { cwd: dir, env: ENV, input, stdio: 'pipe', encoding: 'utf8' }).trim();
  const git = (...args) => pipe('', ...args);
  git('init', '--initial-branch=main', ...initOptions);

  return {
    root,
    dir,
    mirror,
    git,
    pipe,
    commit(files = {}, message = 'Change') {
      for (const [path, text] of Object.entries(files)) {
        mkdirSync(dirname(join(dir, path)), { recursive: true });
        writeFileSync(join(dir, path), text);
      }
      git('add', '--all');
      git('commit', '--allow-empty', '-m', message);
      return git('rev-parse', 'HEAD');
    },
    source: ({ url = dir, token, ...options } = {}) =>
      gitSource({ remote: remote(url, token), branch: 'main', path: '.', mirror, ...options }),
    async serve(options) {
      const server = await serveGit(root, options);
      atEnd(t, () => server.close());
      return { ...server, origin: server.url, url: `${server.url}/config` };
    },
  };
}

export function remote(url, token) {
  return { url, token: async () => token };
}

export async function textAt(source, commit, path) {
  const tree = source.tree(commit);
  return Buffer.from(await tree.read(await tree.entry(path), 1000)).toString();
}

export function filesBelow(dir) {
  const paths = readdirSync(dir, { recursive: true }).map((path) => join(dir, path));
  return paths.filter((path) => statSync(path).isFile());
}
