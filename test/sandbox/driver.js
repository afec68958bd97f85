// Runs one program confined, or as the control without confinement, on a test's own folders.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { workDirectories } from '../../dist/adapters/directories/work.js';
import { PROCESS_ENV } from '../../dist/adapters/sandbox/environment.js';
import { openSandbox } from '../../dist/adapters/sandbox/sandbox.js';
import { PROCESS_LIMITS } from '../../dist/schemas/limits.js';
import { atEnd, scratch } from '../support/story.js';

export const sh = (script) => ['/bin/sh', '-c', script];
export const python = (code) => ['/usr/bin/env', 'python3', '-c', code];

async function outcome({ stdout, stderr }, ended) {
  const [out, errors, end] = await Promise.all([text(stdout), text(stderr), ended]);
  return { out: out.trim(), errors, ...end };
}

export function yard(t, { prestart = false } = {}) {
  const root = scratch(t);
  const sandbox = openSandbox(workDirectories(join(root, 'homes')), { prestart });
  atEnd(t, () => sandbox.close());
  const folder = (name) => (mkdirSync(join(root, name), { recursive: true }), join(root, name));
  const file = (name, content, mode = 0o700) => (writeFileSync(join(root, name), content, { mode }), join(root, name));
  const work = folder('work');
  const confinement = (argv, { limits, cwd = work, writable = true, ...rest } = {}) => ({
    argv,
    env: PROCESS_ENV,
    cwd: { path: cwd, writable },
    read: [],
    limits: { ...PROCESS_LIMITS, ...limits },
    ...rest,
  });
  const start = (argv, options) => sandbox.spawn(confinement(argv, options));
  const confined = (argv, options) => start(argv, options).then((process) => outcome(process, process.ended));
  const free = ([program, ...rest], options) => {
    const child = spawn(program, rest, { cwd: work, env: PROCESS_ENV, ...options });
    return outcome(
      child,
      once(child, 'exit').then(([code, signal]) => ({ code, signal })),
    );
  };
  return { root, work, sandbox, folder, file, confinement, start, confined, free };
}

/** A Node program that stands in for a station: it starts `confinement`, and then runs `then`. */
export function stationRunning(confinement, then, before = '') {
  const sandbox = new URL('../../dist/adapters/sandbox/sandbox.js', import.meta.url);
  const work = new URL('../../dist/adapters/directories/work.js', import.meta.url);
  const code = `${before}
    const homes = (await import('${work.href}')).workDirectories(${JSON.stringify(join(confinement.cwd.path, '../homes'))});
    const sandbox = (await import('${sandbox.href}')).openSandbox(homes, { prestart: true });
    await sandbox.spawn(${JSON.stringify(confinement)}).then(
      async (confined) => { ${then} },
      (error) => console.log(error.code, error.message),
    );`;
  return [process.execPath, '--input-type=module', '-e', code];
}
