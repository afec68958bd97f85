// A real Gitea on loopback, offline. Needs `gitea` on the PATH.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { atEnd, scratch } from './story.js';

const NOBODY = 65_534;

/** Gitea does much of its work from queues. Gives the first result of `attempt` that is truthy. */
export async function eventually(what, attempt) {
  let failure;
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(200)) {
    const result = await attempt().catch((error) => void (failure = error));
    if (result) return result;
  }
  throw new Error(`gave up waiting for ${what}`, { cause: failure });
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Each user has a `token`, and an `api(method, path, body)` that acts as them. With `actions`, workflows start jobs. */
export async function startGitea(t, names, { actions = false } = {}) {
  const dir = scratch(t);
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const config = join(dir, 'app.ini');
  writeFileSync(
    config,
    `[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = ${url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = ${dir}/gitea.db
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = ${actions}
`,
  );
  // Gitea refuses to run as root.
  const account = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (account.uid) for (const path of [dir, config]) chownSync(path, NOBODY, NOBODY);
  const env = { PATH: process.env.PATH, HOME: dir, USER: 'gitea', GITEA_WORK_DIR: dir };
  const options = { ...account, cwd: dir, env };
  const gitea = (...words) => execFileSync('gitea', ['--config', config, ...words], { ...options, encoding: 'utf8' });

  gitea('migrate');
  const users = {};
  for (const name of names) {
    const identity = ['--username', name, '--email', `${name}@station.invalid`];
    gitea('admin', 'user', 'create', ...identity, '--random-password', '--must-change-password=false');
    const said = gitea('admin', 'user', 'generate-access-token', '--username', name, '--scopes', 'all', '--raw');
    const token = /\b[0-9a-f]{40}\b/.exec(said)[0];
    const api = async (method, path, body) => {
      const headers = { authorization: `token ${token}`, 'content-type': 'application/json' };
      const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
      return text ? JSON.parse(text) : true;
    };
    users[name] = { token, api };
  }

  const server = spawn('gitea', ['--config', config, 'web'], { ...options, stdio: 'ignore' });
  const closed = once(server, 'close');
  atEnd(t, () => (server.kill('SIGKILL'), closed));
  await eventually('Gitea to start', () => users[names[0]].api('GET', '/version'));
  return { url, users };
}
