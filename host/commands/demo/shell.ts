// Runs the demo's commands for real, showing each as a user would type it.
import { spawn, spawnSync } from 'node:child_process';
import {
  closeSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { StationError } from '../../../schemas/errors.js';
import { paint, shellQuote } from '../output.js';

const MAIN = fileURLToPath(new URL('../../cli/main.js', import.meta.url));
export const EXAMPLES = fileURLToPath(new URL('../../../../examples', import.meta.url));

export function expect(holds: unknown, claim: string): asserts holds {
  if (!holds) throw new StationError('demo_failed', `the demo expected that ${claim}`);
}

/** A config repo and a home, side by side in one directory. */
export class DemoShell {
  readonly config: string;
  readonly home: string;
  readonly #env: NodeJS.ProcessEnv;

  /** The narration and the commands' output go to `stream`. */
  constructor(
    given: string | undefined,
    private readonly stream: NodeJS.WriteStream,
  ) {
    const directory = given === undefined ? mkdtempSync(join(tmpdir(), 'station-demo-')) : resolve(given);
    if (existsSync(directory) && readdirSync(directory).length > 0) {
      throw new StationError('usage', `${directory} is not empty`, {
        hint: 'give --dir a new directory, or leave it out',
      });
    }
    this.config = join(directory, 'config');
    this.home = join(directory, 'home');
    mkdirSync(this.config, { recursive: true });
    // The user's git settings, such as hooks and signing, must not affect this repo.
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('GIT_'));
    this.#env = {
      ...Object.fromEntries(inherited),
      STATION_HOME: this.home,
      GIT_CONFIG_GLOBAL: join(directory, 'no-git-config'),
      GIT_CONFIG_NOSYSTEM: '1',
      GIT_PAGER: 'cat',
      GIT_AUTHOR_NAME: 'station demo',
      GIT_AUTHOR_EMAIL: 'demo@station.invalid',
      GIT_COMMITTER_NAME: 'station demo',
      GIT_COMMITTER_EMAIL: 'demo@station.invalid',
    };
  }

  say(text: string): void {
    this.stream.write(`\n${paint('bold', text, this.stream)}\n`);
  }

  git(...args: string[]): void {
    this.#run('git', args);
  }

  station(args: string[], expectedExit = 0): void {
    this.#run('station', args, expectedExit);
  }

  /** Runs a command silently and returns its JSON output, so that the demo can check it. */
  ask<Answer>(args: string[]): Answer {
    const { status, stdout, stderr } = spawnSync(process.execPath, [MAIN, ...args, '--json'], {
      env: this.#env,
      encoding: 'utf8',
    });
    if (status !== 0)
      throw new StationError('demo_failed', `station ${args.join(' ')} ended with ${status}: ${stderr}`);
    return JSON.parse(stdout) as Answer;
  }

  /** Starts a daemon that outlives the demo, and gives its process id. */
  startDaemon(): number {
    const args = ['serve', '--listen', '0', '--schedule', '*/5 * * * * *'];
    const log = openSync(join(this.home, '..', 'daemon.log'), 'a');
    this.#show(['station', ...args], ' &');
    const daemon = spawn(process.execPath, [MAIN, ...args], {
      env: this.#env,
      cwd: '/',
      detached: true,
      stdio: ['ignore', log, log],
    });
    daemon.unref();
    closeSync(log);
    expect(daemon.pid, 'the daemon starts');
    return daemon.pid;
  }

  makeKey(file: string): void {
    this.#run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', 'demo', '-f', file]);
  }

  copyStandardJudges(): void {
    for (const path of ['station.yaml', '.gitattributes', 'contracts', 'verifiers'])
      cpSync(join(EXAMPLES, 'station-config', path), join(this.config, path), { recursive: true });
  }

  edit(file: string, from: string | RegExp, to: string): void {
    const path = join(this.config, file);
    writeFileSync(
      path,
      readFileSync(path, 'utf8').replace(from, () => to),
    );
  }

  /** Commits a new version of a JavaScript plugin, with one change to its code. */
  release(plugin: string, version: string, from: string, to: string): void {
    this.edit(`artifacts/${plugin}.js`, from, to);
    this.edit(`plugins/${plugin}.yaml`, /^version: .*/m, `version: ${version}`);
    this.station(['pin']);
    this.commit(`Upgrade ${plugin} to ${version}`);
  }

  write(file: string, text: string): void {
    const path = join(this.config, file);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }

  commit(message: string): void {
    this.git('add', '--all');
    this.git('commit', '--quiet', '-m', message);
  }

  #show(words: string[], ending = ''): string {
    const line = words.map((word) => shellQuote(word, /^[\w@%+=:,./-]+$/)).join(' ');
    this.stream.write(`${paint('cyan', `$ ${line}${ending}`, this.stream)}\n`);
    return line;
  }

  #run(name: string, args: string[], expectedExit = 0): void {
    const [program, argv] = name === 'station' ? [process.execPath, [MAIN, ...args]] : [name, args];
    const line = this.#show([name, ...args]);
    const { status, error } = spawnSync(program, argv, {
      cwd: this.config,
      env: this.#env,
      stdio: ['ignore', this.stream, this.stream],
    });
    if (error) throw new StationError('demo_failed', `cannot run ${name}: ${error.message}`);
    if (status !== expectedExit)
      throw new StationError('demo_failed', `${line} ended with ${status}, not ${expectedExit}`);
  }
}
