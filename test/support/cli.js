// Runs `station` as a user does.
import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { GIT_ENV } from './repo.js';

export const MAIN = fileURLToPath(new URL('../../dist/host/cli/main.js', import.meta.url));
/** The same program before it is bundled, whose modules a preloaded file can change. */
export const UNBUNDLED = fileURLToPath(new URL('../../dist/host/commands/program.js', import.meta.url));
/** The same program, but quicker to start, where `test/run.js` has prepared it. */
export const CACHED =
  process.env.STATION_TEST_CACHE && fileURLToPath(new URL('../speed/cached-cli.js', import.meta.url));

/** The running process; `done` gives its exit code, its output, and `json` when the output is JSON. */
export function start(words, { home, cwd, env, input, node = [] } = {}) {
  const child = spawn(process.execPath, [...node, CACHED ?? (node.length > 0 ? UNBUNDLED : MAIN), ...words], {
    cwd,
    env: { ...GIT_ENV, STATION_HOME: home, ...env },
  });
  const seen = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'])
    child[stream].setEncoding('utf8').on('data', (text) => (seen[stream] += text));
  child.stdin.on('error', () => {});
  if (input?.pipe) input.pipe(child.stdin);
  else child.stdin.end(input);
  const done = new Promise((resolve) =>
    child.on('close', (code, signal) =>
      resolve({
        code,
        signal,
        ...seen,
        json: words.includes('--json') && seen.stdout ? JSON.parse(seen.stdout) : undefined,
      }),
    ),
  );
  return { child, seen, done };
}

export const cli = (words, options) => start(words, options).done;
