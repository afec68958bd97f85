// Runs the user's own package installer, whose settings choose the registry.
import { execFile } from 'node:child_process';
import { StationError } from '../../../../schemas/errors.js';
import { LIMITS } from '../../../../schemas/limits.js';
import { clip } from '../../../../schemas/text.js';

/** Returns its standard output. */
export function runInstaller(program: 'npm' | 'uv', args: string[], cwd: string): Promise<string> {
  return new Promise((resolve, reject) =>
    execFile(program, args, { cwd, timeout: LIMITS.install_ms }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (error.code === 'ENOENT')
        return reject(new StationError(`${program}_unusable`, `there is no ${program} on the PATH`));
      const lines = stderr.split('\n').map((line) => line.replace(/^npm error|^[\s×╰─▶│├]+/, '').trim());
      const errors = lines.filter((line) => line && !/^(A complete log|Using )/.test(line));
      // uv wraps one explanation over several lines.
      const said = program === 'uv' ? errors.join(' ') : errors.slice(0, 3).join('; ');
      const reason = error.killed ? `timed out after ${LIMITS.install_ms} ms` : said;
      const code = /\bEALLOW[A-Z]+\b|no usable wheels/.test(said + stderr) ? 'dependency_refused' : 'install_failed';
      reject(new StationError(code, clip(`${program} failed: ${reason}`, LIMITS.error_chars)));
    }),
  );
}
