// The station's side of one launcher process, from its start until its process tree is dead.
import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { Socket } from 'node:net';
import { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { messageOf, StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { Confined, Confinement } from '../../station/ports/sandbox.js';
import { changeHandlers } from './change-calls.js';
import { openChannel, receive, send, type LauncherMessage, type LaunchRequest } from './channel.js';
import { givenPaths } from './given-paths.js';
import { adoptOrphans, killOnClose } from './group.js';
import { pipe, whenReadable } from './linux.js';
import { OpenWriters } from './open-writers.js';
import { processHandlers } from './processes.js';
import { execFailed, stepFailed } from './refusals.js';
import { openSockets } from './sockets.js';
import { catchUpWithThread, listenerThread, supervise } from './supervisor.js';
import { ProcessTree, type Exit } from './tree.js';
import { watchHandlers } from './watches.js';

export { landlockAbi } from './landlock.js';

const LAUNCHER = fileURLToPath(new URL('launcher.js', import.meta.url));

const MEMORY_ACCESS = "the station's access to the process's memory, which a Yama ptrace_scope above 1 forbids";

function step<Result>(name: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof StationError ? error : stepFailed(name, messageOf(error));
  }
}

/** Applies backpressure until `ended` settles. Then it buffers the rest, so the pipe closes even with no reader. */
function output(fd: number, ended: Promise<unknown>): Readable {
  const source = new Socket({ fd, writable: false });
  const stream = new Readable({ read: () => void source.resume() });
  let holding = true;
  const release = (): void => {
    holding = false;
    source.resume();
  };
  source.on('data', (chunk) => !stream.destroyed && !stream.push(chunk) && holding && source.pause());
  source.on('error', () => {}).on('close', () => stream.push(null));
  void ended.then(release);
  return stream.on('close', release);
}

/** An idle launcher does not keep the station's process alive. */
export class Launch {
  readonly #child: ChildProcess;
  readonly #group: number;
  readonly #exited: Promise<Exit>;
  /** This process's ends of the standard streams and the channel. */
  readonly #ends: [number, number, number, number];
  readonly #kill: () => void;

  constructor() {
    const pairs: [number, number][] = [];
    let child: ChildProcess | undefined;
    try {
      // Real pipes, because /dev/stdout cannot be opened on the sockets that Node would make.
      for (const open of [() => pipe().reverse() as [number, number], pipe, pipe, openChannel]) pairs.push(open());
      const stdio = pairs.map(([, theirs]) => theirs);
      child = spawn(process.execPath, ['--v8-pool-size=1', LAUNCHER], { stdio, env: {}, cwd: '/', detached: true });
      child.on('error', () => {}).unref();
      const { pid } = child;
      if (pid === undefined) throw new Error(`${process.execPath} could not be started`);
      this.#kill = step('the kill on exit', () => killOnClose(pid));
      this.#group = pid;
    } catch (error) {
      child?.kill('SIGKILL');
      for (const [ours] of pairs) closeSync(ours);
      throw error instanceof StationError ? error : stepFailed('the launcher', messageOf(error));
    } finally {
      for (const [, theirs] of pairs) closeSync(theirs);
    }
    // It starts while the launcher does.
    listenerThread();
    this.#child = child;
    this.#ends = pairs.map(([ours]) => ours) as [number, number, number, number];
    this.#exited = new Promise((resolve) => this.#child.on('exit', (code, signal) => resolve({ code, signal })));
  }

  get alive(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** Ends a launcher that will not run a program. */
  async discard(): Promise<void> {
    this.#child.ref();
    this.#kill();
    for (const end of this.#ends) closeSync(end);
    await this.#exited;
  }

  /** `supplied` holds the text of each file that the station serves in place of the machine's. */
  async run(confinement: Confinement, home: string, supplied: Map<string, string>): Promise<Omit<Confined, 'home'>> {
    this.#child.ref();
    const tree = new ProcessTree(this.#group, this.#exited, this.#kill, confinement.limits);
    const sockets = confinement.network && openSockets(confinement.network);
    const writers = new OpenWriters();
    const undo = [...(sockets ? [sockets.close] : []), () => writers.close()];
    try {
      const { writable, own, readable, ...given } = givenPaths(confinement, home);
      const handlers = {
        ...processHandlers(this.#group, () => tree.mayFork()),
        ...changeHandlers(writable, writers, given.file_bytes),
        ...watchHandlers(this.#group, own),
        ...sockets?.handlers,
      };
      if (confinement.cwd.broker?.isLiveFolder || (confinement.cwd.broker && confinement.cwd.writable))
        step(MEMORY_ACCESS, () => closeSync(openSync(`/proc/${this.#group}/mem`, 'r')));
      undo.push(step('the adoption of orphans', adoptOrphans));
      const { argv, env, cwd, limits } = confinement;
      const request = { argv, env, cwd: cwd.path, limits, network: sockets !== undefined, ...given };
      await this.#handOver(request, (listener) => undo.push(supervise(listener, handlers, readable, supplied)));
    } catch (error) {
      await this.discard();
      for (const action of undo) action();
      throw error;
    }
    const [input, out, errors, channel] = this.#ends;
    closeSync(channel);
    // A process need not read its input.
    const stdin = new Socket({ fd: input, readable: false }).on('error', () => {});
    const ended = tree.watch().finally(() => {
      stdin.destroy();
      for (const action of undo) action();
    });
    return {
      stdin,
      stdout: output(out, ended),
      stderr: output(errors, ended),
      ended,
      kill: this.#kill,
      filesOpenForWriting: () => writers.paths(),
      async stop() {
        await tree.stop();
        catchUpWithThread();
        writers.review(() => tree.members());
      },
      resume: () => tree.resume(),
      written: () => tree.written,
      memoryBytes: () => tree.memoryBytes(),
    };
  }

  /** Resolves when the launcher has executed the program, and rejects with its reason if it could not. */
  #handOver(request: LaunchRequest, takeListener: (listener: number) => void): Promise<void> {
    const channel = this.#ends[3];
    let confined = false;
    const started = (): boolean => {
      const { message, descriptor } = receive<LauncherMessage>(channel) ?? {};
      if (!message && confined) return true;
      if (!message) throw new Error('it exited without giving a reason');
      if ('step' in message) throw stepFailed(message.step, message.reason);
      if ('exec_errno' in message) throw execFailed(request.argv[0], message.exec_errno);
      if (descriptor === undefined) throw new Error('its seccomp listener did not arrive');
      takeListener(descriptor);
      confined = true;
      return false;
    };
    return new Promise((resolve, reject) => {
      const settle = (error?: unknown): void => {
        clearTimeout(timer);
        watch.close();
        if (error) reject(error);
        else resolve();
      };
      const watch = whenReadable(channel, () => {
        try {
          if (step('the launcher', started)) settle();
        } catch (error) {
          settle(error);
        }
      });
      const timer = setTimeout(() => settle(stepFailed('the launcher', 'it did not answer')), LIMITS.launch_ms);
      try {
        send(channel, request);
      } catch (error) {
        // A launcher that has already failed has left its reason in the channel.
        if (!/EPIPE|ECONNRESET/.test(messageOf(error))) settle(stepFailed('the launcher', messageOf(error)));
      }
    });
  }
}
